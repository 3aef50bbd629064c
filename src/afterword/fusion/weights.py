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


def resolve(weights: Weights, unknown_rate: float | None, subwords: bool) -> Parts:
    """Fill in the defaults. `unknown_rate` is the LM's, or None without one."""

    def given(value: float | None, default: float) -> float:
        return float(default if value is None else value)

    lm = given(weights.lm, 0.4)
    return Parts(lm, given(weights.length, 0), given(weights.bias, 1), given(weights.unknown_word, -2), given(weights.unknown_character, -0.3))
