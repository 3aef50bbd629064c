"""Cutting a CTC model's frames at pauses, into stretches that a lattice or a second pass can take."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterword.audio.pauses import LONGEST_SECONDS
from afterword.records import Chunk

_PAUSE_SECONDS = 0.6


def pieces(chunks: Iterable[Chunk], blank: int, frame_seconds: float) -> Iterator[Chunk]:
    """Yield the same frames in stretches of at most half a minute, each with its time."""
    longest, done = int(LONGEST_SECONDS / frame_seconds), 0
    held: list[NDArray[Any]] = []

    def piece(of: Chunk, frames: NDArray[Any] | None, final: bool) -> Chunk:
        start, length = (of.utterance.start or 0) + done * frame_seconds, 0 if frames is None else len(frames)
        return of._replace(frames=frames, final=final, start=start, seconds=length * frame_seconds)

    for chunk in chunks:
        frames = None if chunk.frames is None else np.concatenate([*held, chunk.frames])
        while frames is not None and len(frames) > longest:
            cut = _pause(frames[:longest, blank], round(_PAUSE_SECONDS / frame_seconds))
            yield piece(chunk, frames[:cut], False)
            frames, done = frames[cut:], done + cut
        held = [] if frames is None else [frames]
        if chunk.final:
            yield piece(chunk, frames, True)
            held, done = [], 0


def _pause(blanks: NDArray[Any], width: int) -> int:
    """Return the middle of the longest pause, but late rather than early."""
    quiet = np.convolve(np.exp(blanks), np.bartlett(2 * width + 3), "same") / (width + 1)
    first, last = len(blanks) // 3, len(blanks) - width
    return first + int((quiet + np.linspace(0, 0.05, len(blanks)))[first:last].argmax())
