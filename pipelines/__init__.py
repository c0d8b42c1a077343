"""KFP pipelines and the recipes that ship with them."""
