"""One small adapter per family of acoustic model."""

DEFAULT_MODEL = "nvidia/parakeet-ctc-0.6b"
