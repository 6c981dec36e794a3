"""Mergeable summaries of rows, and the exact metric values that follow from them."""
