"""What each metric is: row terms, recipes and the catalogue."""
