"""From tables to `Predictions`: roles, row identity, joins, totals rows and history."""
