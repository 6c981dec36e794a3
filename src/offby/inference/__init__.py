"""How sure: resampling units, intervals, paired comparisons and the gate."""
