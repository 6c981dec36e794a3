"""Queries over groups of rows, answered together in one pass, and exact values from them."""
