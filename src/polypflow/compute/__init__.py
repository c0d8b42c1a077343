"""The machine: its processors, a Ray of our own, and work spread over them."""
