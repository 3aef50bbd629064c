"""Wake words: a typed phrase in a CTC model's output, or a small trained classifier."""
