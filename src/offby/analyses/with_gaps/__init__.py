"""Models that predict different rows, as `missing="pairwise"` allows."""
