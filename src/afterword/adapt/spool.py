"""Keeping a model's output for a whole data set, so that the model runs once."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from afterword.errors import InputError
from afterword.records import Chunk

MEMORY_BYTES = 512 << 20  # past this, all of it goes to a temporary file that only its owner can read


class Spool:
    """Chunks that can be gone through again and again."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        self._index: list[tuple[Chunk, int, tuple[int, ...], np.dtype[Any]]] = []

    def add(self, chunk: Chunk) -> None:
        frames = np.asarray(chunk.frames)
        self._index.append((chunk._replace(frames=None), self._file.seek(0, 2), frames.shape, frames.dtype))
        try:
            self._file.write(frames.tobytes())
            self._file.flush()
        except OSError as error:
            cause = f"cannot hold the model's output: {error.strerror}. Set TMPDIR to a larger disk"
            raise InputError(cause, tempfile.gettempdir()) from None

    def drop_unfinished(self) -> None:
        while self._index and not self._index[-1][0].final:
            self._index.pop()

    def __iter__(self) -> Iterator[Chunk]:
        for chunk, offset, shape, dtype in self._index:
            frames = np.empty(shape, dtype)
            self._file.seek(offset)
            self._file.readinto(frames.reshape(-1).data)
            yield chunk._replace(frames=frames)

    def close(self) -> None:
        self._file.close()
