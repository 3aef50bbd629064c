"""Phrase lists: from what users write to an automaton."""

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
from afterword.fusion.phrase_automaton import ENTRY
from afterword.fusion.rewriting import Respelling, Rewriter
from afterword.fusion.spelling import UNSPELLABLE, Alphabet, code_points
from afterword.fusion.spoken_forms import DOSE_UNITS, QUANTITY_WORDS
from afterword.records import Phrase
from afterword.text import folding
from afterword.text.english import as_spoken
from afterword.text.english.abbreviations import TITLES
from afterword.text.english.number_words import NUMBER_WORDS

Phrases: TypeAlias = Iterable[str | Phrase] | Mapping[str, float]  # a mapping gives weights

MAX_PHRASES = 1_000_000
MAX_FORMS = 5_000_000  # spellings times carriers
MAX_PHRASE_CHARACTERS = 500
MAX_WEIGHT = 1000.0

NO_PHRASES = read_only(np.zeros(0, phrase_automaton.NODE))

_DOSE_WORDS = NUMBER_WORDS | DOSE_UNITS
_DIGIT = re.compile("[0-9]")
_FIGURE = re.compile(r"(?<!\S)(?!(?:\d*[^\W\d]){4})\S*[0-9]")  # 2.5, b12 and q4h, but not hba1c
_SHORTEST_PART = 3  # letters
_CARRIER_ODDS = 20  # how much likelier a listed phrase is taken to be after its carrier


class PhraseList(NamedTuple):
    nodes: Records
    unspellable: tuple[str, ...] = ()
    rewriter: Rewriter | None = None
    lines: str = ""  # all that is in the automaton, folded


def compile_phrases(phrases: Sequence[str | Phrase], alphabet: Alphabet) -> PhraseList:
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"the list has {len(phrases):,} phrases; the limit is {MAX_PHRASES:,}")
    try:
        joined = "\n".join(cast(Sequence[str], phrases))
    except TypeError:
        return _Compiler(alphabet).compile(phrases)
    lowered = joined.lower()
    spelled, words = lowered.translate(alphabet), lowered.split()
    if not (
        folding.is_plain(lowered)
        and len(words) == len(phrases)
        and UNSPELLABLE not in spelled
        and " " not in spelled
        and _DOSE_WORDS.isdisjoint(words)
        and len(max(words, key=len)) <= MAX_PHRASE_CHARACTERS
    ):
        return _Compiler(alphabet).compile(phrases)
    # Plain words, as most lists for one call are, go straight in.
    entries = np.zeros(len(words), ENTRY)
    entries["weight"], entries["unpaid"] = 1, unpaid_letters(len(words))
    rewriter = None if joined == lowered else Rewriter(cast(Sequence[str], phrases), (), alphabet)
    return PhraseList(_automaton(spelled, entries), (), rewriter, spelled)


def _automaton(lines: str, entries: Records) -> Records:
    if not len(entries):
        return NO_PHRASES
    shared = int(entries["carrier"].sum() - entries["carrier"][entries["opens_carrier"]].sum())
    nodes = np.zeros(trie.table_size(len(lines) + 1 - shared), phrase_automaton.NODE)
    phrase_automaton.build(nodes, code_points(lines + "\n"), entries)
    return read_only(nodes)


def unpaid_letters(list_size: float) -> float:
    """How many of a phrase's first letters earn nothing.

    The longer a list, the less likely each entry, and the more ordinary speech resembles one. This curve
    keeps false alarms about level.
    """
    return float(np.interp(math.log10(max(list_size, 1)), (2, 3, 4.3, 5, 6), (0.5, 5.6, 9.9, 12.5, 15)))


def as_list(phrases: Phrases | None) -> list[str | Phrase]:
    if isinstance(phrases, str | os.PathLike):
        raise InputError(f"expected a list of phrases, not {some([str(phrases)])}")
    if isinstance(phrases, Mapping):
        return [Phrase(text, weight) for text, weight in phrases.items()]
    return [] if phrases is None else [phrases] if isinstance(phrases, Phrase) else list(phrases)


def checked(phrases: Iterable[str | Phrase]) -> list[Phrase]:
    """Return the phrases that are not blank, with single spaces, and with tuples where lists belong."""
    tidy = []
    try:
        for each in phrases:
            text, weight, sounds_like, carriers = (each, 1.0, (), ()) if isinstance(each, str) else each
            if not (isinstance(each, str | Phrase) and 0 <= weight <= MAX_WEIGHT):
                raise TypeError
            if sounds_like or carriers:
                sounds_like, carriers = _texts(sounds_like or ()), _texts(carriers or ())
            if text := " ".join(text.split()):
                tidy.append(Phrase(text, weight, sounds_like or (), carriers or ()))
    except (TypeError, ValueError, AttributeError):
        raise InputError(
            f"a phrase is a str, or a Phrase of texts with a weight from 0 to {MAX_WEIGHT:g}"
        ) from None
    return tidy


def texts_of(phrases: Phrases | None) -> list[str]:
    return [each if isinstance(each, str) else each.text for each in as_list(phrases)]


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(
        filter(None, (" ".join(text.split()) for text in ([given] if isinstance(given, str) else given)))
    )


class _Form(NamedTuple):
    """One way in which a model may write a phrase."""

    folded: str  # in the model's alphabet
    phrase: Phrase
    flat: bool  # it holds a number, so it earns only the least reward
    source: str  # the spelling that it comes from


class _Compiler:
    def __init__(self, alphabet: Alphabet) -> None:
        self._alphabet = alphabet
        self._unspellable: dict[str, None] = {}
        self._lines: list[str] = []
        self._entries: list[tuple[float, float, int, bool, bool]] = []  # as ENTRY
        self._respellings: list[Respelling] = []

    def compile(self, given: Sequence[str | Phrase]) -> PhraseList:
        phrases = checked(given)
        if sum((1 + len(each.sounds_like)) * (len(each.carriers) or 1) for each in phrases) > MAX_FORMS:
            raise InputError(
                f"the phrases' spellings times their carriers are over the limit of {MAX_FORMS:,}"
            )
        forms = self._forms(phrases)
        free = [each for each in phrases if not each.carriers]
        self._add_free(
            [form for form in forms if not form.phrase.carriers], sum(each.weight > 0 for each in free)
        )
        self._add_carried(_spellable([form for form in forms if form.phrase.carriers]))
        texts = [each.text for each in free]
        rewrites = self._respellings or "".join(texts) != "".join(texts).lower()
        lines = "\n".join(self._lines)
        return PhraseList(
            _automaton(lines, np.array(self._entries, ENTRY)),
            tuple(self._unspellable),
            Rewriter(texts, self._respellings, self._alphabet) if rewrites else None,
            lines,
        )

    def _forms(self, phrases: Sequence[Phrase]) -> list[_Form]:
        """Fold each spelling, and say it too if it holds digits or a title, for a model that writes words."""
        others = [(i, text) for i, each in enumerate(phrases) for text in each.sounds_like]
        owners = [*range(len(phrases)), *(i for i, _ in others)]
        texts = [*(each.text for each in phrases), *(text for _, text in others)]
        if len(longest := max(texts, key=len, default="")) > MAX_PHRASE_CHARACTERS:
            raise InputError(
                f"the phrase {some([longest])} has over {MAX_PHRASE_CHARACTERS} characters. Give one a line"
            )
        folded = folding.fold_lines(texts)
        said = [i for i, form in enumerate(folded) if _DIGIT.search(form) or form.partition(" ")[0] in TITLES]
        if said:
            folded += folding.fold_lines(as_spoken("\n".join([texts[i] for i in said])).split("\n"))
            owners, texts = owners + [owners[i] for i in said], texts + [texts[i] for i in said]
        flat = list(map(_has_number, folded))
        spelled = "\n".join(folded).translate(self._alphabet).split("\n")
        forms = [
            _Form(form or UNSPELLABLE, phrases[owner], own or flat[owner], text)
            for form, owner, own, text in zip(spelled, owners, flat, texts, strict=False)
        ]
        if len(usable := _spellable(forms)) < len(forms):
            served = {text for form in usable for text in (form.source, form.phrase.text)}
            self._unspellable = {text: None for text in texts if text not in served}
        return forms

    def _add_free(self, forms: list[_Form], list_size: int) -> None:
        unpaid = unpaid_letters(list_size)
        parts = [
            (run, form.phrase.weight)
            for form in forms
            if form.flat and " " in form.folded
            for run in _runs(form)
        ]
        # A word of no weight earns nothing, but is exempt from the unknown-word cost.
        inside = " ".join([form.folded for form in forms if " " in form.folded]).split()
        words, forms = [word for word in dict.fromkeys(inside) if UNSPELLABLE not in word], _spellable(forms)
        self._lines += [*(form.folded for form in forms), *(run for run, _ in parts), *words]
        self._entries += [(form.phrase.weight, unpaid, 0, False, form.flat) for form in forms]
        self._entries += [(weight, unpaid, 0, False, False) for _, weight in parts]
        self._entries += [(0.0, unpaid, 0, False, False)] * len(words)
        self._respellings += [
            Respelling((), form.folded, form.source, form.phrase.text)
            for form in forms
            if form.source != form.phrase.text
        ]

    def _add_carried(self, forms: list[_Form]) -> None:
        groups: dict[tuple[str, ...], list[_Form]] = {}
        for form in forms:
            groups.setdefault(tuple(form.phrase.carriers), []).append(form)
        texts = dict.fromkeys(itertools.chain(*groups))
        carriers = _Compiler(self._alphabet)
        spellings: dict[str, list[str]] = {text: [] for text in texts}
        for each in _spellable(carriers._forms(list(map(Phrase, texts)))):
            spellings[each.source].append(each.folded)
        self._unspellable |= carriers._unspellable
        after: dict[str, list[_Form]] = {}
        for given, members in groups.items():
            folded = tuple(dict.fromkeys(spelling for text in given for spelling in spellings[text]))
            for carrier in folded:
                after.setdefault(carrier, []).extend(members)
            self._respellings += [
                Respelling(folded, form.folded, form.source, form.phrase.text) for form in members if folded
            ]
        for carrier, members in after.items():
            unpaid, size = unpaid_letters(len(members) / _CARRIER_ODDS), len(carrier) + 1
            self._lines += [f"{carrier} {form.folded}" for form in members]
            self._entries += [(m.phrase.weight, unpaid, size, i == 0, m.flat) for i, m in enumerate(members)]


def _spellable(forms: list[_Form]) -> list[_Form]:
    return [form for form in forms if UNSPELLABLE not in form.folded]


def _has_number(text: str) -> bool:
    """Whether folded text holds anything that a dose is made of."""
    return not _DOSE_WORDS.isdisjoint(text.split()) or bool(_DIGIT.search(text) and _FIGURE.search(text))


def _runs(form: _Form) -> list[str]:
    """Return the stretches between a phrase's quantities, which are rewarded as phrases of their own."""
    if form.source != form.phrase.text:  # part of a respelling is no word
        return []
    groups = itertools.groupby(form.folded.split(), lambda word: word in QUANTITY_WORDS or _has_number(word))
    runs = (" ".join(run) for number, run in groups if not number)
    return [run for run in runs if len(run) >= _SHORTEST_PART and UNSPELLABLE not in run]
