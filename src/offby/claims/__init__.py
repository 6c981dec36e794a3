"""Everything that a report may assert: each claim's test, its numbers and its sentence."""
