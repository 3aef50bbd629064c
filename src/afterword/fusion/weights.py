"""The weights of the one formula that ranks hypotheses, and their defaults."""

import math
import numbers
from dataclasses import astuple, dataclass, fields
from typing import NamedTuple

from afterword.errors import InputError


@dataclass(frozen=True)
class Weights:
    """total = acoustic + lm * lm + length * words + bias * bias
    + unknown_word * unknown_words + unknown_character * unknown_characters

    A weight left as None takes a default that suits the language model and the labels.
    """

    lm: float | None = None
    length: float | None = None
    bias: float | None = None
    unknown_word: float | None = None
    unknown_character: float | None = None

    def __post_init__(self) -> None:
        for field, value in zip(fields(self), astuple(self), strict=True):
            if value is not None and not (isinstance(value, numbers.Real) and math.isfinite(value)):
                raise InputError(f"the weight {field.name!r} must be a finite number, not {value!r}")


class Parts(NamedTuple):
    """One number for each term beside the acoustic one: either score parts, or their weights."""

    lm: float
    length: float
    bias: float
    unknown_word: float
    unknown_character: float


# Defaults at the two ends of trust in an LM. A small LM at a large one's weights ruins a strong model.
# Models that write subwords know more of the language already, and need less of ours. A positive
# unknown_word is no reward: <unk> has the probability of one rare word, but stands for all of them.
_SMALL_LM = Parts(lm=0.1, length=0.5, bias=0.7, unknown_word=0.0, unknown_character=-0.1)
_LARGE_LM = Parts(lm=0.75, length=-1.0, bias=1.0, unknown_word=5.0, unknown_character=-1.6)
_LARGE_LM_SUBWORDS = Parts(lm=0.25, length=0.5, bias=0.85, unknown_word=1.0, unknown_character=-0.55)
_SMALL_LM_RATE, _LARGE_LM_RATE = 0.03, 0.003  # the expected unknown-word rates at those ends


def resolve(weights: Weights, unknown_rate: float | None, subwords: bool) -> Parts:
    """Fill in the defaults. `unknown_rate` is the LM's, or None without one."""
    defaults = Parts(0.0, 0.0, _SMALL_LM.bias, 0.0, 0.0)
    if unknown_rate is not None:
        rate = min(max(unknown_rate, _LARGE_LM_RATE), _SMALL_LM_RATE)
        trust = (math.log(_SMALL_LM_RATE / rate) / math.log(_SMALL_LM_RATE / _LARGE_LM_RATE)) ** 2
        ends = zip(_SMALL_LM, _LARGE_LM_SUBWORDS if subwords else _LARGE_LM, strict=True)
        defaults = Parts(*(small + trust * (large - small) for small, large in ends))
        if weights.lm is not None:  # the other LM terms balance this one, so they follow it, down to zero
            defaults = Parts(*(value * weights.lm / defaults.lm for value in defaults))._replace(
                bias=defaults.bias
            )
    chosen = zip(astuple(weights), defaults, strict=True)
    return Parts(*(round(default, 3) + 0.0 if given is None else float(given) for given, default in chosen))
