"""How many neighbours a score's reasons name. Parsing a job reads this too, so it imports no numerics."""

NEIGHBOURS = 3
MAX_NEIGHBOURS = 100
