"""One small adapter per family of model."""

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
