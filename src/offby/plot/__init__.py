"""Matplotlib plots of a result.

Each takes an optional `ax`, returns what it drew on, and leaves the global style alone.
"""

from offby.plot.curves import error_distribution, stress
from offby.plot.intervals import bands, differences, found_segments, segments
from offby.plot.rows import error_against_predicted, predicted_against_actual, series, tiles

__all__ = [
    "bands",
    "differences",
    "error_against_predicted",
    "error_distribution",
    "found_segments",
    "predicted_against_actual",
    "segments",
    "series",
    "stress",
    "tiles",
]
