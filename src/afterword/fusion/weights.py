"""The weights of the one formula that ranks hypotheses, and their defaults."""

import math
import numbers
from dataclasses import dataclass
from typing import NamedTuple

from afterword.errors import InputError


@dataclass(frozen=True)
class Weights:
    """total = acoustic + lm * lm + length * words + bias * bias
    + unknown_word * unknown_words + unknown_character * unknown_characters
    - ilm * ilm - source_lm * source_lm + neural_lm * neural_lm - shortfall * shortfall

    The last four are for transducers and attention models. Rescoring starts from a first pass's total, and
    can also add `second_pass`, another recognizer's score, and take away `first_lm`, the first pass's `lm`.
    A weight left as None takes a default that suits the language model and the recognizer.
    """

    lm: float | None = None
    length: float | None = None
    bias: float | None = None
    unknown_word: float | None = None
    unknown_character: float | None = None
    ilm: float | None = None
    source_lm: float | None = None
    neural_lm: float | None = None
    shortfall: float | None = None
    second_pass: float | None = None
    first_lm: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not (isinstance(value, numbers.Real) and math.isfinite(value)):
                raise InputError(f"the weight {name!r} must be a finite number, not {value!r}")


# The part of `Scores` that each weight multiplies, and its sign.
WEIGHED = {
    "lm": ("lm", 1),
    "length": ("words", 1),
    "bias": ("bias", 1),
    "unknown_word": ("unknown_words", 1),
    "unknown_character": ("unknown_characters", 1),
    "ilm": ("ilm", -1),
    "source_lm": ("source_lm", -1),
    "neural_lm": ("neural_lm", 1),
    "shortfall": ("shortfall", -1),
    "second_pass": ("second_pass", 1),
    "first_lm": ("first_lm", -1),
}


class Parts(NamedTuple):
    """One number for each term that the n-gram model and the phrases add: score parts, or their weights."""

    lm: float
    length: float
    bias: float
    unknown_word: float
    unknown_character: float


NO_PARTS = Parts(0.0, 0.0, 0.0, 0.0, 0.0)


class Defaults(NamedTuple):
    """Weights without an LM, and at the two ends of trust in one. A small LM at a large one's weights ruins
    a strong model.
    """

    no_lm: Parts
    small_lm: Parts
    large_lm: Parts


# A positive unknown_word is no reward: <unk> has the probability of one rare word, but stands for them all.
CTC_LETTERS = Defaults(
    Parts(lm=0.0, length=0.0, bias=0.7, unknown_word=0.0, unknown_character=0.0),
    Parts(lm=0.1, length=0.5, bias=0.7, unknown_word=0.0, unknown_character=-0.1),
    Parts(lm=0.75, length=-1.0, bias=1.0, unknown_word=5.0, unknown_character=-1.6),
)
# Models that write subwords know more of the language already, and need less of ours.
CTC_SUBWORDS = CTC_LETTERS._replace(large_lm=Parts(0.25, 0.5, 0.85, 1.0, -0.55))
CTC_DEFAULTS = {"letters": CTC_LETTERS, "subwords": CTC_SUBWORDS}
# These two can leave words out at little cost, so they need a length reward even without an LM.
TRANSDUCER = Defaults(
    Parts(0.0, 0.5, 0.5, 0.0, 0.0), Parts(0.1, 0.75, 0.5, 0.0, -0.1), Parts(0.2, 1.25, 0.5, 0.0, -0.1)
)
# An attention model is not bound to the audio, so a large reward makes it write phrases that nobody said.
ATTENTION = Defaults(
    Parts(0.0, 0.25, 0.2, 0.0, 0.0), Parts(0.07, 0.45, 0.2, -0.5, 0.0), Parts(0.15, 1.0, 0.2, -0.5, 0.0)
)

# For another system's lists, of which nothing is known.
SECOND_PASS = Defaults(NO_PARTS, Parts(0.05, 0.25, 0.0, 0.0, 0.0), Parts(0.25, 0.5, 0.0, 0.0, -0.1))

SHORTFALL_WEIGHT = 2.0  # for attention models

_SMALL_LM_RATE, _LARGE_LM_RATE = 0.03, 0.003  # the expected unknown-word rates at those ends


def resolve(weights: Weights, unknown_rate: float | None, ends: Defaults) -> Parts:
    """Fill in the defaults. `unknown_rate` is the LM's, or None without one."""
    defaults = ends.no_lm
    if unknown_rate is not None:
        rate = min(max(unknown_rate, _LARGE_LM_RATE), _SMALL_LM_RATE)
        trust = (math.log(_SMALL_LM_RATE / rate) / math.log(_SMALL_LM_RATE / _LARGE_LM_RATE)) ** 2
        defaults = _between(ends.small_lm, ends.large_lm, trust)
        if weights.lm is not None:  # the other LM terms balance this one, so they follow it, down to zero
            defaults = _between(ends.no_lm, defaults, weights.lm / defaults.lm)._replace(bias=defaults.bias)
    chosen = zip(vars(weights).values(), defaults, strict=False)
    return Parts(*(round(default, 3) + 0.0 if given is None else float(given) for given, default in chosen))


def _between(start: Parts, end: Parts, share: float) -> Parts:
    return Parts(*(a + share * (b - a) for a, b in zip(start, end, strict=True)))
