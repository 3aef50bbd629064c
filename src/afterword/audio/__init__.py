"""Samples from any container."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError

Samples: TypeAlias = NDArray[np.float32]


def as_samples(given: Any) -> Samples:
    """Take one channel of floats from -1 to 1, or of 16-bit integers."""
    array = np.asarray(given)
    array = array[:, 0] if array.shape[1:] == (1,) else array  # as sound cards' libraries give it
    if (
        array.ndim != 1
        or not (array.dtype.kind == "f" or array.dtype == np.int16)
        or not np.isfinite(array).all()
    ):
        raise InputError("samples must be one channel of finite floats, or of 16-bit integers")
    return array.astype(np.float32) / np.float32(1 if array.dtype.kind == "f" else 32768)
