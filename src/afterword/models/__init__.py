"""One small adapter per family of acoustic model."""
