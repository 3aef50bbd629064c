"""Phrases as users give them, checked, and the folded forms in which a model may write them."""

import functools
import itertools
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError, some
from afterword.formats.cells import split_list
from afterword.fusion.spelling import UNSPELLABLE, Alphabet
from afterword.fusion.spoken_forms import DOSE_UNITS, QUANTITY_WORDS
from afterword.records import Phrase
from afterword.text import folding
from afterword.text.english import as_spoken
from afterword.text.english.abbreviations import TITLES
from afterword.text.english.number_words import NUMBER_WORDS

Phrases: TypeAlias = Iterable[str | Phrase] | Mapping[str, float]  # a mapping gives weights
Indices: TypeAlias = NDArray[np.intp]

MAX_FORMS = 5_000_000  # spellings times carriers
MAX_PHRASE_CHARACTERS = 500
MAX_WEIGHT = 1000.0

DOSE_WORDS = NUMBER_WORDS | DOSE_UNITS

_DIGIT = re.compile("[0-9]")
_FIGURE = re.compile(r"(?!(?:\d*[^\W\d]){4})\S*[0-9]")  # 2.5, b12 and q4h, but not hba1c
_SHORTEST_PART = 3  # letters


def as_list(phrases: Phrases | None) -> list[str | Phrase]:
    if isinstance(phrases, str | os.PathLike):
        raise InputError(f"expected a list of phrases, not {some([str(phrases)])}")
    if isinstance(phrases, Mapping):
        return [Phrase(text, weight) for text, weight in phrases.items()]
    return [] if phrases is None else [phrases] if isinstance(phrases, Phrase) else list(phrases)


def texts_of(phrases: Phrases | None) -> list[str]:
    return Table.of(as_list(phrases)).texts


class Table(NamedTuple):
    """A checked list by column, with single spaces and no blank phrase."""

    texts: list[str]
    weights: NDArray[np.float64]
    sounds_like: list[tuple[int, str]]  # each with its phrase
    carriers: dict[int, tuple[str, ...]]  # by phrase, for those that have any

    @classmethod
    def of(cls, phrases: Iterable[str | Phrase]) -> Self:
        texts: list[str] = []
        weights, sounds_like, carriers = [], [], {}
        try:
            for each in phrases:
                text, weight, spellings, before = (each, 1.0, (), ()) if isinstance(each, str) else each
                if not (isinstance(each, str | Phrase) and 0 <= weight <= MAX_WEIGHT):
                    raise TypeError
                if text := " ".join(text.split()):
                    if spellings:
                        sounds_like += [(len(texts), spelling) for spelling in _tidy(spellings)]
                    if before and (
                        before := _tidy_again(before if isinstance(before, str) else tuple(before))
                    ):
                        carriers[len(texts)] = before
                    texts.append(text)
                    weights.append(weight)
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                f"a phrase is a str, or a Phrase of texts with a weight from 0 to {MAX_WEIGHT:g}"
            ) from None
        forms = sum(map(len, carriers.values())) + sum(len(carriers.get(i, "1")) for i, _ in sounds_like)
        if forms > MAX_FORMS:
            raise InputError(
                f"the phrases' spellings times their carriers are over the limit of {MAX_FORMS:,}"
            )
        return cls(texts, np.array(weights, float), sounds_like, carriers)

    def phrases(self, carriers: Sequence[str] = ()) -> tuple[Phrase, ...]:
        """Return the rows. `carriers` are for the phrases that have none."""
        spellings: dict[int, tuple[str, ...]] = {}
        for i, spelling in self.sounds_like:
            spellings[i] = (*spellings.get(i, ()), spelling)
        rows = enumerate(zip(self.texts, self.weights.tolist(), strict=True))
        usual = _tidy(split_list(";".join(_tidy(carriers))))
        return tuple(Phrase(*row, spellings.get(i, ()), self.carriers.get(i, usual)) for i, row in rows)


def _tidy(texts: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(
        [line for text in ([texts] if isinstance(texts, str) else texts) if (line := " ".join(text.split()))]
    )


_tidy_again = functools.lru_cache(1)(_tidy)  # a list's phrases mostly share their carriers


class Forms(NamedTuple):
    """By column."""

    lines: list[str]  # folded, in the model's alphabet
    spellings: list[str]  # that they come from
    phrases: Indices
    respelled: NDArray[np.bool_]  # the spelling is not the phrase's own
    flat: NDArray[np.bool_]  # it or its phrase holds a number, so it earns only the least reward
    spellable: NDArray[np.bool_]

    def take(self, chosen: Indices) -> list[str]:
        return list(map(self.lines.__getitem__, chosen.tolist()))


def forms_of(
    texts: list[str], sounds_like: Sequence[tuple[int, str]], alphabet: Alphabet
) -> tuple[Forms, tuple[str, ...]]:
    """Fold each spelling, and say it too if it holds digits or a title, for a model that writes words.

    Also return the spellings that the model cannot write, except phrases that it can by another.
    """
    spellings = [*texts, *(spelling for _, spelling in sounds_like)]
    if len(longest := max(spellings, key=len, default="")) > MAX_PHRASE_CHARACTERS:
        raise InputError(
            f"the phrase {some([longest])} is over {MAX_PHRASE_CHARACTERS} characters long. Give one a line"
        )
    folded = folding.fold_lines(spellings)
    words = set(" ".join(folded).split())
    digits = set(itertools.filterfalse(str.isalpha, words))
    digits = {word for word in digits if _DIGIT.search(word)}
    said = [i for i in _holding(digits | words.intersection(TITLES), folded) if _is_said_otherwise(folded[i])]
    if said:
        folded += folding.fold_lines(as_spoken("\n".join([spellings[i] for i in said])).split("\n"))
    source = np.array([*range(len(spellings)), *said], np.intp)
    phrases = np.array([*range(len(texts)), *(i for i, _ in sounds_like)], np.intp)[source]
    flat = np.zeros(len(folded), np.bool_)
    flat[
        _holding(set(filter(_FIGURE.match, digits)) | (DOSE_WORDS if said else words & DOSE_WORDS), folded)
    ] = True
    lines = alphabet.respell("\n".join(folded)).split("\n")[: len(folded)]
    spellable = np.array([bool(line) and UNSPELLABLE not in line for line in lines], np.bool_)
    lost = np.ones(len(spellings), np.bool_)
    lost[source[spellable]] = lost[phrases[spellable]] = False
    forms = Forms(
        lines,
        spellings + [spellings[i] for i in said],
        phrases,
        source >= len(texts),
        flat | flat[phrases],
        spellable,
    )
    return forms, tuple(itertools.compress(spellings, lost))


def _holding(words: set[str], lines: list[str]) -> list[int]:
    return [i for i, line in enumerate(lines) if not words.isdisjoint(line.split())] if words else []


def _is_said_otherwise(line: str) -> bool:
    return bool(_DIGIT.search(line)) or line.partition(" ")[0] in TITLES


def between_quantities(line: str) -> list[str]:
    """Return the stretches beside a form's numbers and units, to be rewarded as phrases of their own."""
    runs = (" ".join(run) for quantity, run in itertools.groupby(line.split(), _is_quantity) if not quantity)
    return [run for run in runs if len(run) >= _SHORTEST_PART and UNSPELLABLE not in run]


@functools.lru_cache(1 << 10)
def _is_quantity(word: str) -> bool:
    # A digit that the model lacks is UNSPELLABLE by now.
    return word in QUANTITY_WORDS or word in DOSE_WORDS or bool(_FIGURE.match(word.replace(UNSPELLABLE, "0")))
