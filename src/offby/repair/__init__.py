"""From past predictions to a correction and ranges, and from those to new predictions."""
