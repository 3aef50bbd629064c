"""Reading one frame of a CTC model's output: checking it, normalizing it, and picking its likely tokens."""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from afterword.compiled import array_at, hot, index, read_only
from afterword.errors import InputError

_INFINITY_BITS = 0x7F800000
_LOWEST = float(np.finfo(np.float32).min)
_FIXED_ONE = 2.0**40
_HALF_BITS, _EIGHT_FLAGS = np.zeros(1, np.uint16), np.zeros(1, np.int64)  # element types for `array_at`


class Frame(NamedTuple):
    """Buffers for the frame at hand, each as long as the labels."""

    tokens: NDArray[np.int32]  # the likely ones, best first
    scores: NDArray[np.float32]  # theirs, relative to the best
    likely: NDArray[np.uint8]  # a flag per label, padded to be read eight at a time
    widened: NDArray[np.float32]  # a float16 frame as float32
    halves: NDArray[np.float32]  # every float16's value: Numba has no such type, and NumPy's cast is slow

    @classmethod
    def for_labels(cls, width: int) -> "Frame":
        tokens, flags = np.empty(width, np.int32), np.zeros(width + -width % 8, np.uint8)
        return cls(tokens, np.empty(width, np.float32), flags, np.empty(width, np.float32), _HALVES)


with np.errstate(invalid="ignore"):
    _HALVES = read_only(np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32))


def as_emissions(scores: Any, width: int) -> NDArray[Any]:
    """Return [frames, labels] scores as a contiguous float16 or float32 array, without a copy if possible."""
    if hasattr(scores, "detach"):  # a torch tensor, on any device and of any precision
        scores = scores.detach().float().cpu().numpy()
    try:
        array = np.asarray(scores)
        if array.dtype not in (np.float32, np.float16) or not (
            array.flags.c_contiguous and array.flags.aligned
        ):
            with np.errstate(over="ignore"):
                array = np.array(array, np.float32, order="C")
    except (TypeError, ValueError):
        raise InputError("emissions must be an array of numbers, of shape [frames, labels]") from None
    if array.ndim == 3 and len(array) == 1:
        array = array[0]
    if array.ndim != 2:
        raise InputError(f"emissions must have the shape [frames, labels], not {list(array.shape)}")
    if array.shape[1] != width:
        raise InputError(
            f"the emissions have {array.shape[1]} columns, but there are {width} labels. "
            "Give one label per column, the blank included"
        )
    if len(array) and array[0, 0] >= 0 and array.min() >= 0 and np.allclose(array.sum(1), 1, atol=0.01):
        with np.errstate(divide="ignore"):  # probabilities: read as logits they would all look alike
            array = np.log(array, dtype=np.float32)
    return array


def as_log_probs(scores: Any, width: int) -> NDArray[np.float32]:
    """The same, normalized and in float32. A frame that is no distribution becomes NaN."""
    array = as_emissions(scores, width).astype(np.float32)
    with np.errstate(invalid="ignore"):
        array -= array.max(1, keepdims=True)
        array -= np.log(np.exp(array).sum(1, keepdims=True))
    return array


@hot
def locate_frame(frame: Frame, address: int, half: bool, number: int) -> int:
    """Return the address of a frame's scores as float32."""
    width = len(frame.tokens)
    if not half:
        return address + 4 * width * number
    bits = array_at(address + 2 * width * number, width, _HALF_BITS)
    for label in range(width):
        frame.widened[label] = frame.halves[bits[label]]
    return index(frame.widened.ctypes.data)


@hot
def peak_of(row: NDArray[np.float32]) -> float:
    """Return the largest score, or NaN if there is any. As integers, so that the loop is vectorized."""
    top, largest = np.int32(-0x80000000), np.int32(0)
    for label in range(len(row)):
        bits = np.float32(row[label]).view(np.int32)
        top = max(top, _ordered(bits))
        largest = max(largest, np.int32(bits & 0x7FFFFFFF))
    return np.nan if largest > _INFINITY_BITS else float(np.int32(_ordered(top)).view(np.float32))


@hot
def _ordered(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@hot
def pick_tokens(frame: Frame, row: NDArray[np.float32], peak: float, margin: float, most: int) -> int:
    """List at most `most` tokens within `margin` of the peak, best first. Return how many."""
    floor, count = np.float32(max(peak - margin, _LOWEST)), 0
    for label in range(len(row)):
        frame.likely[label] = row[label] >= floor
    eights = array_at(index(frame.likely.ctypes.data), len(frame.likely) // 8, _EIGHT_FLAGS)
    for group in range(len(eights)):
        flags = eights[group]
        while flags:
            label = 8 * group + trailing_zeros(flags) // 8
            flags &= flags - 1
            score, place = row[label] - peak, count
            while place and frame.scores[place - 1] < score:
                if place < most:
                    frame.tokens[place], frame.scores[place] = (
                        frame.tokens[place - 1],
                        frame.scores[place - 1],
                    )
                place -= 1
            if place < most:
                frame.tokens[place], frame.scores[place] = label, score
                count = min(count + 1, most)
    return count


@hot
def log_probability_of_peak(row: NDArray[np.float32], peak: float) -> float:
    """Return the best token's log-softmax, to within 1e-6.

    exp(x) is a short series for exp(x / 64), squared six times, and the sum is in fixed point: LLVM
    vectorizes that, and neither `exp` nor a sum of floats.
    """
    total = 0
    for label in range(len(row)):
        x = max(row[label] - peak, -32.0) / 64
        share = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
        for _ in range(6):
            share *= share
        total += int(share * _FIXED_ONE)
    return float(-np.log(total / _FIXED_ONE))
