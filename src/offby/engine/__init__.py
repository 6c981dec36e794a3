"""Rows in parts, here or on a cluster, with fold, map and shuffle. An engine names no metric."""
