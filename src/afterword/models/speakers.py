"""Speaker encoders: what they have in common, and choosing one."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.errors import needs_extra
from afterword.formats.files import PathLike
from afterword.models import RESEMBLYZER, model_name

Vectors: TypeAlias = NDArray[np.float32]


class SpeakerEncoder(Protocol):
    name: str
    rate: int
    window_seconds: float  # the most that it should hear at once

    def embed(self, clips: Sequence[Samples]) -> Vectors:
        """Return [clips, width]. Clips of one voice point the same way."""
        ...


def load_encoder(model: PathLike | SpeakerEncoder, device: str = "auto") -> SpeakerEncoder:
    """Take "resemblyzer", an x-vector model's hub name or folder, or an encoder of the user's own."""
    if hasattr(model, "embed"):
        return model  # type: ignore[return-value]
    with needs_extra("speakers"):
        if model == RESEMBLYZER:
            from afterword.models.resemblyzer import Resemblyzer

            return Resemblyzer(device)
        from afterword.models.xvector import XVector

    return XVector(model_name(model), device)


def unit_length(vectors: NDArray[np.floating]) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), np.float32)
