"""Raw audio from a pipe, taken in as it comes, so that a recorder never waits for a model."""

import os
import queue
import threading
from collections.abc import Iterator

import av
import numpy as np

from afterword.audio import Samples
from afterword.errors import InputError

_BLOCK_BYTES = 1 << 14
_MOST_BLOCKS = 4096  # held; past these a fast writer does wait
_MOST_SECONDS = 10  # handed on at once
_CONTAINERS = (b"RIFF", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04", b"FORM", b"\x1aE\xdf\xa3")


class Arriving:
    """16-bit little-endian mono samples. Reading starts at once, so nothing is lost while models load."""

    def __init__(self, descriptor: int, rate: int) -> None:
        self._rate, self._waiting = rate, queue.Queue[bytes](_MOST_BLOCKS)
        self._stopped = False
        threading.Thread(target=self._read, args=(descriptor,), daemon=True).start()

    def stop(self) -> None:
        """End the audio with what has arrived. A signal handler may call this."""
        self._stopped = True

    def blocks(self, rate: int) -> Iterator[Samples]:
        """Yield all that has arrived since the last block, resampled to `rate`."""
        resampler, held, more, first = av.AudioResampler(format="flt", rate=rate), b"", True, True
        while more:
            held += (new := self._next())
            while new and not self._waiting.empty() and len(held) < 2 * _MOST_SECONDS * self._rate:
                held += (new := self._waiting.get())
            if first and (held.startswith(_CONTAINERS) or held[4:8] == b"ftyp"):
                raise InputError(
                    "must be raw 16-bit mono samples, with no header. Name the file instead", "standard input"
                )
            more, first, whole = bool(new), False, len(held) // 2 * 2
            frames: list[av.AudioFrame | None] = []
            if whole:
                frame = av.AudioFrame.from_ndarray(np.frombuffer(held[:whole], "<i2")[None], "s16", "mono")
                frame.sample_rate, held = self._rate, held[whole:]
                frames.append(frame)
            parts = [
                out.to_ndarray()[0]
                for each in frames + [None] * (not more)
                for out in resampler.resample(each)
            ]
            if parts:
                yield np.concatenate(parts)

    def _next(self) -> bytes:
        while True:
            try:
                return self._waiting.get(timeout=0.1)
            except queue.Empty:
                if self._stopped:
                    return b""

    def _read(self, descriptor: int) -> None:
        try:
            while not self._stopped and (block := os.read(descriptor, _BLOCK_BYTES)):
                self._waiting.put(block)
        finally:
            self._waiting.put(b"")
