"""Phrase lists: from what users write to an automaton, and back to their spelling in the output."""

import functools
import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import numpy as np

from afterword.compiled import Records, read_only
from afterword.errors import InputError, some
from afterword.fusion import phrase_automaton, trie
from afterword.fusion.spelling import UNSPELLABLE, Alphabet, code_points
from afterword.fusion.spoken_forms import DOSE_UNITS, QUANTITY_WORDS
from afterword.records import Phrase
from afterword.text import folding
from afterword.text.english import as_spoken
from afterword.text.english.abbreviations import TITLES
from afterword.text.english.number_words import NUMBER_WORDS

Phrases: TypeAlias = Iterable[str | Phrase] | Mapping[str, float]  # a mapping gives weights

MAX_PHRASES = 1_000_000
MAX_PHRASE_CHARACTERS = 500
MAX_WEIGHT = 1000.0

NO_PHRASES = read_only(np.zeros(0, phrase_automaton.NODE))

_DOSE_WORDS = NUMBER_WORDS | DOSE_UNITS
_DIGIT = re.compile("[0-9]")
_FIGURE = re.compile(r"(?<!\S)(?!(?:\d*[^\W\d]){4})\S*[0-9]")  # 2.5, b12 and q4h, but not hba1c
_SHORTEST_PART = 3  # letters
_RUN = re.compile(r"[^\W_]+")


class PhraseList(NamedTuple):
    nodes: Records
    unspellable: tuple[str, ...]
    capitals: "Capitals | None"


def compile_phrases(phrases: Sequence[str | Phrase], alphabet: Alphabet) -> PhraseList:
    texts, weights, joined = _separate(phrases)
    entries = lowered = joined.lower()
    if not folding.is_plain(entries):
        entries = "\n".join([" ".join(folding.fold(text).split()) or UNSPELLABLE for text in texts])
    folded, entries = entries, entries.translate(alphabet)
    unspellable: tuple[str, ...] = ()
    flat = [False] * len(texts)
    if UNSPELLABLE in entries or " " in entries or _has_number(folded) or _DIGIT.search(folded):
        forms = folded.split("\n")
        spoken = _spoken_forms(texts, forms)
        unspellable = tuple(
            text
            for i, (text, entry) in enumerate(zip(texts, entries.split("\n"), strict=True))
            if UNSPELLABLE in entry and UNSPELLABLE in spoken.get(i, UNSPELLABLE).translate(alphabet)
        )
        whole = [(form, weight, _has_number(form)) for form, weight in zip(forms, weights, strict=True)]
        whole += [(form, weights[i], whole[i][2] or _has_number(form)) for i, form in spoken.items()]
        parts = [
            part._replace(text=part.text.translate(alphabet)) for each in whole for part in _parts(*each)
        ]
        parts = [part for part in parts if part.text and UNSPELLABLE not in part.text]
        entries = "\n".join([part.text for part in parts])
        weights, flat = [part.weight for part in parts], [part.flat for part in parts]
    if not entries:
        return PhraseList(NO_PHRASES, unspellable, None)
    nodes = np.zeros(trie.table_size(len(entries) + 1), phrase_automaton.NODE)
    symbols = code_points(entries + "\n")
    phrase_automaton.build(nodes, symbols, np.array(weights), np.array(flat), unpaid_letters(len(texts)))
    return PhraseList(read_only(nodes), unspellable, None if joined == lowered else Capitals(texts))


def unpaid_letters(list_size: int) -> float:
    """How many of a phrase's first letters earn nothing.

    The longer a list, the less likely each entry, and the more ordinary speech resembles one. This curve
    keeps false alarms about level.
    """
    return float(np.interp(math.log10(list_size), (2, 3, 4.3, 5, 6), (0.5, 5.6, 9.9, 12.5, 15)))


def as_list(phrases: Phrases | None) -> list[str | Phrase]:
    if isinstance(phrases, str | os.PathLike):
        raise InputError(f"expected a list of phrases, not {some([str(phrases)])}")
    if isinstance(phrases, Mapping):
        return [Phrase(text, weight) for text, weight in phrases.items()]
    return [] if phrases is None else list(phrases)


def _separate(phrases: Sequence[str | Phrase]) -> tuple[Sequence[str], list[float], str]:
    """Check a list, and return its texts, its weights, and the texts as lines."""
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"the list has {len(phrases):,} phrases; the limit is {MAX_PHRASES:,}")
    texts, weights = cast(Sequence[str], phrases), [1.0] * len(phrases)
    try:
        joined = "\n".join(texts)
    except TypeError:
        entries = [Phrase(phrase) if isinstance(phrase, str) else phrase for phrase in phrases]
        if not all(isinstance(entry, Phrase) and 0 <= entry.weight <= MAX_WEIGHT for entry in entries):
            raise InputError(
                f"a phrase is a str, or a Phrase with a weight from 0 to {MAX_WEIGHT:g}"
            ) from None
        texts, weights = [entry.text for entry in entries], [float(entry.weight) for entry in entries]
        joined = "\n".join(texts)
    if joined.count("\n") >= len(texts) or not all(map(str.strip, texts)):
        kept = [Phrase(" ".join(t.split()), w) for t, w in zip(texts, weights, strict=True) if t.strip()]
        return _separate(kept) if kept else ([], [], "")
    if len(longest := max(texts, key=len)) > MAX_PHRASE_CHARACTERS:
        raise InputError(
            f"the phrase {some([longest])} is over {MAX_PHRASE_CHARACTERS} characters long. Give one a line"
        )
    return texts, weights, joined


def _has_number(text: str) -> bool:
    """Whether folded text holds anything that a dose is made of."""
    return not _DOSE_WORDS.isdisjoint(text.split()) or bool(_DIGIT.search(text) and _FIGURE.search(text))


def _spoken_forms(texts: Sequence[str], folded: Sequence[str]) -> dict[int, str]:
    """Spell out the phrases that hold digits or titles, for a model that writes words."""
    places = [i for i, form in enumerate(folded) if _DIGIT.search(form) or form.partition(" ")[0] in TITLES]
    said = as_spoken("\n".join([texts[i] for i in places])).split("\n") if places else []
    forms = {i: " ".join(folding.fold(text).split()) for i, text in zip(places, said, strict=True)}
    return {i: form for i, form in forms.items() if form and form != folded[i]}


class _Part(NamedTuple):
    text: str
    weight: float
    flat: bool = False  # it holds a number, so it earns only the least reward


def _parts(entry: str, weight: float, flat: bool) -> list[_Part]:
    """Return what one folded phrase puts in the automaton."""
    words = entry.split()
    parts = [_Part(entry, weight, flat)]
    if len(words) > 1:
        # A word of no weight earns nothing, but is exempt from the unknown-word cost.
        parts += [_Part(word, 0.0) for word in words]
        if flat:
            groups = itertools.groupby(words, lambda word: word in QUANTITY_WORDS or _has_number(word))
            runs = (" ".join(run) for number, run in groups if not number)
            parts += [_Part(run, weight) for run in runs if len(run) >= _SHORTEST_PART]
    return parts


class Capitals:
    """Rewrites the phrases that a list gives with capitals, wherever they occur, in the list's case."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._phrases = phrases

    @functools.cached_property
    def _by_first_run(self) -> dict[str, dict[tuple[str, ...], list[str]]]:
        table: dict[str, dict[tuple[str, ...], list[str]]] = {}
        for phrase in sorted((phrase for phrase in self._phrases if phrase != phrase.lower()), key=len):
            if runs := _RUN.findall(phrase):
                key = tuple(run.lower() for run in runs)
                table.setdefault(key[0], {})[key] = runs
        return table

    def apply(self, text: str) -> str:
        runs = _RUN.findall(text)
        keys = tuple(run.lower() for run in runs)
        for i in reversed(range(len(runs))):  # so that a phrase wins over those inside it
            for key, cased in self._by_first_run.get(keys[i], {}).items():
                if keys[i : i + len(key)] == key:
                    runs[i : i + len(key)] = cased
        replacements = iter(runs)
        return _RUN.sub(lambda _: next(replacements), text)
