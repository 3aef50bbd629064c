"""For each family of model, the probability of a text given audio, as something to train through."""
