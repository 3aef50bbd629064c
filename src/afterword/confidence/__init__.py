"""How far to trust each word: the evidence that a search gives, and its calibration."""
