"""Finding the weights that make the fewest errors. It knows nothing of any search: it calls one."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from afterword.fusion.weights import Weights


class _Axis(NamedTuple):
    name: str
    step: float
    low: float
    high: float


_LM_AXES = (
    _Axis("lm", 0.1, 0.0, 3.0),
    _Axis("length", 1.0, -6.0, 8.0),
    _Axis("unknown_word", 2.0, -16.0, 0.0),
    _Axis("unknown_character", 0.3, -3.0, 0.0),
)
_BIAS_AXIS = _Axis("bias", 0.4, 0.0, 6.0)
_LM_STARTS = (0.0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.1)
_STEP_SCALES = (1.0, 0.5)


def tune_weights(
    count_errors: Callable[[Weights], int],
    start: Weights,
    resolve: Callable[[Weights], Weights],
    *,
    has_lm: bool,
    has_phrases: bool,
) -> Weights:
    """Scan the LM weight, zero included, then refine one weight at a time.

    Only a strict gain moves a weight, so what the data say nothing about keeps its value in `start`.
    """
    errors = functools.cache(count_errors)
    starts = [resolve(Weights(lm=lm, bias=start.bias)) for lm in _LM_STARTS] if has_lm else []
    best = min([start, *starts], key=errors)
    axes = (_LM_AXES if has_lm else ()) + ((_BIAS_AXIS,) if has_phrases else ())
    for scale in _STEP_SCALES:
        before = None
        while before != best:
            before = best
            for axis in axes:
                # Two steps each way, since error counts have plateaus and bumps.
                moves = [_moved(best, axis, steps * scale) for steps in (1, -1, 2, -2)]
                best = min([best, *moves], key=errors)
    return best


def _moved(weights: Weights, axis: _Axis, steps: float) -> Weights:
    value = getattr(weights, axis.name) + steps * axis.step
    return replace(weights, **{axis.name: round(min(max(value, axis.low), axis.high), 3)})
