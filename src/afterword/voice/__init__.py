"""The voice tools: synthesis, listening tests, speakers, wake words and language."""
