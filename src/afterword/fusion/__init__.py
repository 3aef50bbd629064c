"""What a language model and phrase lists add to a hypothesis, token by token."""
