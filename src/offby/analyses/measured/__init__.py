"""Measurements that every question starts from: of all rows, of one model, and of segments."""
