"""Findings: where a model fails, in plain words."""
