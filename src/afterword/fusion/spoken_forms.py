"""Letting text that writes "500 mg" serve a model that says "five hundred milligrams".

The LM is left as it is, so that one LM serves models of both kinds. Spoken words are only pointed at the LM's
written ones.
"""

import itertools
import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from afterword.lm.vocabulary import UNKNOWN
from afterword.text.english import as_spoken, units
from afterword.text.english.abbreviations import TITLES
from afterword.text.english.number_words import COMMON_NUMBER_WORDS, NUMBER_WORDS, ORDINALS
from afterword.text.folding import is_number
from afterword.text.steps import word_set

# Signs that folding drops or keeps inside a number, as they are said.
_INSIDE_NUMBERS = (
    NUMBER_WORDS | ORDINALS | word_set("point percent over minus oh o'clock dollars cents degrees")
)
_METRIC = units.MASSES | units.VOLUMES | units.LENGTHS | units.AMOUNTS
_METRIC_NAMES = [name for unit in (_METRIC | units.LETTERS).values() for name in unit]
DOSE_UNITS = frozenset(
    {*_METRIC, *_METRIC_NAMES, *(re.sub(r"(?<=[lm][ie]t)er", "re", name) for name in _METRIC_NAMES)}
)
_CODE = re.compile(r"[a-z]+\d[a-z\d]*")  # b12, hba1c

BEFORE_A_NAME = word_set("mr mrs ms dr drs prof st capt sgt")

# Beside a number in a phrase these earn nothing, or "milligrams" could win over a spoken "micrograms".
QUANTITY_WORDS = _INSIDE_NUMBERS.union(
    units.ABBREVIATED,
    DOSE_UNITS,
    *(" ".join(unit).split() for unit in (units.ABBREVIATED | units.LETTERS).values()),
    ["to"],
)


def without_doses(line: str) -> str:
    """Return what folded texts share that differ only in their numbers and metric units."""
    kinds = (
        "#" if word in NUMBER_WORDS or is_number(word) else "%" if word in DOSE_UNITS else word
        for word in line.split()
    )
    return " ".join(kind for kind, run in itertools.groupby(kinds) for _ in ([0] if kind == "#" else run))


def stand_ins(words: list[str], unigrams: NDArray[np.float64], digits: int) -> Mapping[str, int]:
    """Return spellings to score as another of the LM's `words`. `digits` is its word for digit strings."""
    ids = {words[i]: i for i in np.argsort(unigrams).tolist() if words[i]}  # of two alike, the likelier
    if len(words) > 1000 and "the" not in ids:
        return {}  # not English, and "ten" or "six" are words elsewhere too

    def likeliest(candidates: list[str]) -> int:
        return max(
            (ids[word] for word in candidates if word in ids), key=unigrams.__getitem__, default=UNKNOWN
        )

    table: dict[str, int] = {}
    written = [word for word in ids if word in TITLES or (not word.isalpha() and _CODE.fullmatch(word))]
    spoken = dict(zip(written, as_spoken("\n".join(written)).split("\n"), strict=False))
    spoken |= {short: " ".join(unit) for short, unit in units.ABBREVIATED.items() if short in ids}
    for short, said in spoken.items():
        table |= {word: ids[short] for word in said.split() if word not in ids and word not in NUMBER_WORDS}
    # And the reverse, for a model that writes "Mr." where the text has only "mister".
    table |= {short: ids[said] for short, said in TITLES.items() if short not in ids and said in ids}

    # The LM must prefer no dose to another. Notes may know "six" and not "sixty", or "mg" and not "mcg".
    if (unit := likeliest(sorted(DOSE_UNITS))) != UNKNOWN:
        table |= dict.fromkeys([*DOSE_UNITS, *(units.LETTERS.keys() - ids.keys())], unit)
    if digits != UNKNOWN:
        table |= {word: digits for word in _INSIDE_NUMBERS if word not in ids}
    known = [ids[word] for word in COMMON_NUMBER_WORDS if word in ids]
    spelled_out = np.exp(unigrams[[i for i in known if words[i] != "one"]]).sum()
    if len(known) < len(COMMON_NUMBER_WORDS) or (
        digits != UNKNOWN and np.exp(unigrams[digits]) > spelled_out
    ):
        number = digits if digits != UNKNOWN else likeliest(list(COMMON_NUMBER_WORDS))
        table |= dict.fromkeys(COMMON_NUMBER_WORDS, number) if number != UNKNOWN else {}
    return table
