"""One small adapter per family of model."""

import os
from pathlib import Path

DEFAULT_MODEL = "nvidia/parakeet-tdt-0.6b-v3"
DEFAULT_CTC_MODEL = "nvidia/parakeet-ctc-0.6b"  # for streaming and lattices; English only
DEFAULT_LANGUAGE_DETECTOR = "openai/whisper-small"
DEFAULT_VOICE = "en_US-ljspeech-medium"
RESEMBLYZER = "resemblyzer"  # the default speaker encoder


def model_name(model: str | os.PathLike[str]) -> str:
    """Return a name that holds from any working folder."""
    return str(Path(model).resolve()) if os.path.isdir(model) else os.fspath(model)
