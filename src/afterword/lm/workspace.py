"""What training may use: threads, memory, and scratch files for the rest."""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.threads import thread_count

_PROGRAM_BYTES = 260 << 20  # Python, NumPy and Numba, and what the allocator holds back
_WORD_BYTES = 320  # a word's share of the vocabulary's dictionaries and lists
_KEPT_IN_MEMORY = 4 << 20
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?) ?(?:([KMGT])I?)?B?")


class Workspace:
    """`memory` is bytes, or a size such as "4G". Scratch files go in `folder`, or the system's."""

    def __init__(
        self, threads: int | None = None, memory: int | str | None = None, folder: Path | None = None
    ) -> None:
        self._threads, self.folder = thread_count(threads), folder
        self.memory = None if memory is None else _bytes_of(memory)
        self.words = 0  # in the vocabulary so far

    def threads_for(self, task_bytes: int) -> int:
        """Return how many tasks of this size may run at once."""
        if self.memory is None:
            return self._threads
        held = _PROGRAM_BYTES + _WORD_BYTES * self.words
        if held + task_bytes > self.memory:
            raise InputError(
                f"the memory limit of {self.memory >> 20:,} MB is too low: this text needs more than "
                f"{(held + task_bytes) >> 20:,} MB. At order 4, allow 400 MB and about 4 bytes a word"
            )
        return min(self._threads, (self.memory - held) // max(task_bytes, 1))

    @contextmanager
    def naming_faults(self) -> Iterator[None]:
        """Turn a full disk into a message."""
        try:
            yield
        except OSError as error:
            cause = f"cannot hold the scratch files of training: {error.strerror or error}"
            raise InputError(cause, self.folder or tempfile.gettempdir()) from None


def _bytes_of(size: int | str) -> int:
    match = _SIZE.fullmatch(str(size).strip().upper())
    if not match or (not match[2] and float(match[1]) < 1 << 20):  # a unit was surely meant
        raise InputError(f"the memory limit must be a size such as 500M or 4G, not {size!r}")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


class Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Scratch:
    """Arrays put aside. Past a few megabytes they go to a file with no name, which no crash leaves behind."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        folder: Any = workspace.folder
        self._file = tempfile.SpooledTemporaryFile(_KEPT_IN_MEMORY, dir=folder)  # noqa: SIM115

    def put(self, array: NDArray[Any]) -> Stored:
        with self._lock, self._workspace.naming_faults():
            offset = self._file.seek(0, 2)
            self._file.write(array.reshape(-1).view(np.uint8).data)
        return Stored(offset, array.shape, array.dtype)

    def get(self, stored: Stored) -> NDArray[Any]:
        array = np.empty(stored.shape, stored.dtype)
        self.fill(array, stored.offset)
        return array

    def fill(self, array: NDArray[Any], offset: int) -> None:
        with self._lock, self._workspace.naming_faults():
            self._file.seek(offset)
            self._file.readinto(array.reshape(-1).view(np.uint8).data)

    def __del__(self) -> None:
        self._file.close()
