"""When an attention model's tokens were spoken."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.audio.pauses import runs
from afterword.compiled import Records

_LONG_TOKEN_FRAMES = 15


def time_tokens(
    path: Records, attention: NDArray[np.float32] | None, probabilities: Sequence[float], frames: int
) -> None:
    """Fill in each token's frames. Without attention weights, the tokens share the speech evenly."""
    speech = np.interp(
        (np.arange(frames) + 0.5) / frames, np.linspace(0, 1, len(probabilities)), probabilities
    )
    if attention is None:
        elapsed = np.cumsum(speech + 1e-3)
        edges = np.searchsorted(elapsed, np.linspace(0, elapsed[-1], len(path) + 1))
    else:
        edges = _align(_affinity(attention))
    starts, ends = edges[:-1].copy(), edges[1:].copy()
    # Attention rests on the next word all through a pause.
    for i in np.flatnonzero(ends - starts > _LONG_TOKEN_FRAMES):
        starts[i], ends[i] = starts[i] + _longest_speech(speech[starts[i] : ends[i]] > 0.3)
    path["start"], path["end"] = starts, ends


def _affinity(attention: NDArray[np.float32]) -> NDArray[np.float64]:
    """How much more than the other tokens each token attends to each frame."""
    centred = attention - attention.mean(1, keepdims=True)
    scores: NDArray[np.float64] = (centred / (centred.std(1, keepdims=True) + 1e-9)).mean(0, np.float64)
    return scores


def _align(affinity: NDArray[np.float64]) -> NDArray[np.int64]:
    """Give each row a run of frames, in order, with the most affinity. Return where each run starts."""
    sums = np.pad(affinity.cumsum(1), ((0, 0), (1, 0)))
    best, gains = sums[0], []
    for row in sums[1:]:
        gains.append(best - row)  # of starting this row's run at each frame
        best = np.maximum.accumulate(gains[-1]) + row
    edges = [affinity.shape[1]]
    for gain in reversed(gains):
        edges.append(int(gain[: edges[-1] + 1].argmax()))
    return np.array([0, *edges[:0:-1]])


def _longest_speech(is_speech: NDArray[np.bool_]) -> NDArray[np.intp]:
    found = runs(is_speech)
    longest: NDArray[np.intp] = (
        found[np.diff(found).argmax()] if len(found) else np.array([0, len(is_speech)])
    )
    return longest
