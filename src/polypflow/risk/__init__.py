"""Premalignancy risk: Bionnica, and the default classifier."""
