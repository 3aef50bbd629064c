"""Error rates with intervals, and paired comparisons."""
