"""The jobs `score`, `compare` and `normalize`."""
