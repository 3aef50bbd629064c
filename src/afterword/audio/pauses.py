"""Cutting a stream of samples at its pauses, for models that take in one stretch of speech at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.audio import Samples

Probabilities: TypeAlias = NDArray[np.float32]  # of speech, one for each FRAME_SECONDS

FRAME_SECONDS = 0.032
LONGEST_SECONDS = 30
POWER_SECONDS = 0.02

_SPEECH = 0.4  # over four frames. Speech under louder noise still passes it, and wind does not
_SURE, _FEWEST_SURE_FRAMES = 0.95, 3  # distant babble seldom gets there
_MARGIN_FRAMES = 24  # kept on each side of speech
_LONG_PAUSE_FRAMES = 64  # a shorter pause at an edge is left as it is
_PAUSE_FRAMES = 21


class Stretch(NamedTuple):
    samples: Samples  # empty if it holds no speech
    speech: Probabilities  # for those samples
    start: int  # in samples
    covers: int  # samples of the stream that it accounts for, dropped pauses included
    final: bool


def stretches(
    blocks: Iterable[Samples],
    rate: int,
    detect: Callable[[Samples, int], Probabilities],
    seconds: int = LONGEST_SECONDS,
) -> Iterator[Stretch]:
    """Yield stretches of at most `seconds`, without long pauses at their edges."""
    hop, longest = round(FRAME_SECONDS * rate), seconds * rate
    held, position, source, more = np.zeros(0, np.float32), 0, iter(blocks), True
    while True:
        read = [held]
        while more and sum(map(len, read)) <= longest:
            block = next(source, None)
            more = block is not None
            read += [] if block is None else [block]
        held = np.concatenate(read)
        speech = detect(held[:longest], rate)
        final = len(held) <= longest
        cut = len(speech) if final else best_cut(speech[: longest // hop])
        first, last = _without_edges(speech[:cut])
        covers = min(cut * hop, len(held))
        yield Stretch(
            held[first * hop : last * hop], speech[first:last], position + first * hop, covers, final
        )
        if final:
            return
        held, position = held[covers:], position + covers


def spoken_frames(speech: Probabilities) -> NDArray[np.intp]:
    """Return the frames that hold speech."""
    return np.flatnonzero(_smoothed(speech, 4)[: len(speech)] >= _SPEECH)


def is_doubtful(speech: Probabilities | Sequence[float]) -> bool:
    """Whether it takes the recognizer to tell if anybody speaks here."""
    return bool(np.count_nonzero(np.greater(speech, _SURE)) < _FEWEST_SURE_FRAMES)


def runs(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the start and end of each run of true flags, as [runs, 2]."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def powers(samples: Samples, rate: int) -> Samples:
    """Return the power of each POWER_SECONDS."""
    hop = round(POWER_SECONDS * rate)
    found: Samples = np.pad(samples, (0, -len(samples) % hop)).reshape(-1, hop).var(1)
    return found


def best_cut(speech: Probabilities) -> int:
    """Choose the frame at which a full window ends."""
    frames = spoken_frames(speech)
    start = frames[0] if len(frames) else len(speech)
    if start > _LONG_PAUSE_FRAMES:  # the next window starts with the speech, to hold as much as it can
        return int(start) - _MARGIN_FRAMES
    half = len(speech) // 2
    # The longest pause, but late rather than early, and in a gap between words if there is no real one.
    cost = _smoothed(speech, _PAUSE_FRAMES) + _smoothed(speech, 3) + np.linspace(0.4, 0, len(speech))
    return half + int(cost[half : -_PAUSE_FRAMES // 2].argmin())


def _without_edges(speech: Probabilities) -> tuple[int, int]:
    frames = spoken_frames(speech)
    if not len(frames):
        return 0, 0
    first, last = int(frames[0]), int(frames[-1]) + 1
    return (
        first - _MARGIN_FRAMES if first > _LONG_PAUSE_FRAMES else 0,
        last + _MARGIN_FRAMES if len(speech) - last > _LONG_PAUSE_FRAMES else len(speech),
    )


def _smoothed(speech: Probabilities, frames: int) -> NDArray[np.float64]:
    return np.convolve(speech, np.full(frames, 1 / frames), "same")
