"""Second passes over n-best lists and lattices."""
