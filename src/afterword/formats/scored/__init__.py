"""References and hypotheses, in the formats that speech teams keep them in."""
