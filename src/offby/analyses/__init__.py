"""Analyses: each states its queries, reads their answers, and says what it found."""
