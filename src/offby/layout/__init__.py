"""Decide what each column and each row of some tables is, or ask. Only this package guesses."""
