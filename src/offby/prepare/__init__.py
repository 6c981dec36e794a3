"""Turn tables into Predictions as a layout says. This runs once, may refuse, and never guesses."""
