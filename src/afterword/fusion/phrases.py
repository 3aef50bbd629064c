"""Compiling a phrase list into an automaton."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from afterword.compiled import Records, read_only
from afterword.errors import InputError
from afterword.fusion import phrase_automaton, trie
from afterword.fusion.phrase_automaton import ENTRY
from afterword.fusion.phrase_forms import (
    DOSE_WORDS,
    MAX_PHRASE_CHARACTERS,
    Forms,
    Indices,
    Table,
    between_quantities,
    forms_of,
)
from afterword.fusion.rewriting import Respelling, Rewriter
from afterword.fusion.spelling import UNSPELLABLE, Alphabet, code_points
from afterword.records import Phrase
from afterword.text import folding

MAX_PHRASES = 1_000_000

NO_PHRASES = read_only(np.zeros(0, phrase_automaton.NODE))

_MOST_WITH_PLURALS = 10_000  # a longer list's rewards are too small to buy off an "s"
_CARRIER_ODDS = 20  # how much likelier a listed phrase is taken to be after its carrier

# A list's size, and its entries' values. They keep false alarms about level, and the search's time too.
_BY_SIZE = np.array(
    [
        (100, 1, 0, 0.5),
        (200, 0.75, 3, 2),
        (1000, 0.54, 5, 3),
        (2000, 0.44, 5.5, 3),
        (10_000, 0.1, 6.8, 7),
        (20_000, 0, 7.4, 10),
        (100_000, 0, 10.5, 12.5),
        (MAX_PHRASES, 0, 13, 15),
    ],
    [(name, "<f8") for name in ("size", "share", "unpaid", "wait")],
)
_LOG_SIZES = np.log(_BY_SIZE["size"])


class PhraseList(NamedTuple):
    nodes: Records
    unspellable: tuple[str, ...] = ()
    rewriter: Rewriter | None = None
    lines: str = ""  # the phrases and their carriers, folded, without what they sound like


def compile_phrases(phrases: Sequence[str | Phrase], alphabet: Alphabet, plurals: bool) -> PhraseList:
    if len(phrases) > MAX_PHRASES:
        raise InputError(f"the list has {len(phrases):,} phrases; the limit is {MAX_PHRASES:,}")
    if plain := _compile_plain_words(cast(Sequence[str], phrases), alphabet, plurals):
        return plain
    table = Table.of(phrases)
    forms, unspellable = forms_of(table.texts, table.sounds_like, alphabet)
    is_carried = np.isin(forms.phrases, list(table.carriers))
    entries, free = _Entries(table, forms), np.flatnonzero(~is_carried)
    entries.add_free(free)
    unspellable += entries.add_carried(np.flatnonzero(is_carried & forms.spellable), alphabet)
    texts = [text for i, text in enumerate(table.texts) if i not in table.carriers]
    rewrites = entries.respellings or "".join(texts) != "".join(texts).lower()
    lines = "\n".join(entries.lines)
    nodes = _automaton(lines, np.concatenate(entries.records), len(lines) - entries.repeated, plurals)
    rewriter = Rewriter(texts, entries.respellings, alphabet) if rewrites else None
    own = forms.take(np.flatnonzero(~forms.respelled))
    return PhraseList(nodes, unspellable, rewriter, "\n".join([*own, *entries.carriers]))


def _compile_plain_words(words: Sequence[str], alphabet: Alphabet, plurals: bool) -> PhraseList | None:
    """Most lists for one call need no folding and no checks, which would take longer than its search."""
    try:
        joined = "\n".join(words)
    except TypeError:
        return None
    lines = joined.lower()
    if not (
        " " not in lines
        and folding.is_plain(lines)
        and lines.translate(alphabet) == lines
        and len(lowered := lines.split()) == len(words)
        and DOSE_WORDS.isdisjoint(lowered)
        and len(max(lowered, key=len)) <= MAX_PHRASE_CHARACTERS
    ):
        return None
    rewriter = None if joined == lines else Rewriter(words, (), alphabet)
    nodes = _automaton(lines, _entries(len(words), 1, len(words)), len(lines), plurals)
    return PhraseList(nodes, (), rewriter, lines)


def _automaton(lines: str, entries: Records, most_nodes: int, plurals: bool) -> Records:
    if not len(entries):
        return NO_PHRASES
    if plurals and len(entries) <= _MOST_WITH_PLURALS:
        lines, most_nodes = lines + "\n" + lines.replace("\n", "s\n") + "s", most_nodes + 2 * len(entries)
        entries = np.frombuffer(bytearray(entries.tobytes() * 2), ENTRY)
        entries["plural"][len(entries) // 2 :] = True
    nodes = np.zeros(trie.table_size(most_nodes + 1), phrase_automaton.NODE)
    symbols = code_points(lines + "\n")
    phrase_automaton.build(nodes, symbols, entries, np.empty_like(symbols))
    return read_only(nodes)


def _entries(count: int, weights: ArrayLike, list_size: float) -> Records:
    """The longer a list, the less likely each entry, and the more ordinary speech resembles one."""
    entries, size = np.zeros(count, ENTRY), math.log(max(list_size, 1))
    entries["weight"] = weights
    for name in ("share", "unpaid", "wait"):
        entries[name] = np.interp(size, _LOG_SIZES, _BY_SIZE[name])
    return entries


class _Entries:
    """What goes in the automaton, and what is to be respelled."""

    def __init__(self, table: Table, forms: Forms) -> None:
        self._table, self._forms = table, forms
        self.lines: list[str] = []
        self.records: list[Records] = []
        self.repeated = 0  # symbols of carriers, which need no node of their own
        self.respellings: list[Respelling] = []
        self.carriers: list[str] = []

    def add_free(self, chosen: Indices) -> None:
        table, forms = self._table, self._forms
        size = int(np.count_nonzero(np.delete(table.weights, list(table.carriers))))
        usable = chosen[forms.spellable[chosen]]
        self._add(forms.take(usable), table.weights[forms.phrases[usable]], size, forms.flat[usable])
        own = chosen[forms.flat[chosen] & ~forms.respelled[chosen]]  # part of a respelling is no word
        runs = {
            (run, forms.phrases[i]): None for i in own.tolist() for run in between_quantities(forms.lines[i])
        }
        self._add([run for run, _ in runs], table.weights[[phrase for _, phrase in runs]], size)
        # A word of no weight earns nothing, but is exempt from the unknown-word cost.
        inside = " ".join(
            [line for line in forms.take(chosen[~forms.respelled[chosen]]) if " " in line]
        ).split()
        self._add([word for word in dict.fromkeys(inside) if UNSPELLABLE not in word], 0.0, size)
        self._respell(usable[forms.respelled[usable]], ())

    def add_carried(self, chosen: Indices, alphabet: Alphabet) -> tuple[str, ...]:
        """Enter each form after each of its carriers. Return the carriers that cannot be spelled."""
        table, forms = self._table, self._forms
        groups: dict[tuple[str, ...], list[int]] = {}
        for i, phrase in zip(chosen.tolist(), forms.phrases[chosen].tolist(), strict=True):
            groups.setdefault(table.carriers[phrase], []).append(i)
        carriers, unspellable = forms_of(list(dict.fromkeys(itertools.chain(*groups))), (), alphabet)
        spellings: dict[str, list[str]] = {}
        for i in np.flatnonzero(carriers.spellable):
            spellings.setdefault(carriers.spellings[i], []).append(carriers.lines[i])
        after: dict[str, list[int]] = {}
        for given, members in groups.items():
            if folded := tuple(dict.fromkeys(line for text in given for line in spellings.get(text, ()))):
                self._respell(np.array(members), folded)
            for carrier in folded:
                after.setdefault(carrier, []).extend(members)
        self.carriers += after
        for carrier, members in after.items():
            lines = [f"{carrier} {forms.lines[i]}" for i in members]
            weights = table.weights[forms.phrases[members]]
            self._add(lines, weights, len(members) / _CARRIER_ODDS, forms.flat[members])
            self.records[-1]["carrier"] = len(carrier) + 1
            self.repeated += (len(members) - 1) * (len(carrier) + 1)
        return unspellable

    def _add(self, lines: list[str], weights: ArrayLike, list_size: float, flat: ArrayLike = False) -> None:
        records = _entries(len(lines), weights, list_size)
        records["flat"] = flat
        self.lines += lines
        self.records.append(records)

    def _respell(self, chosen: Indices, carriers: tuple[str, ...]) -> None:
        forms, texts = self._forms, self._table.texts
        places = zip(chosen.tolist(), forms.phrases[chosen].tolist(), strict=True)
        self.respellings += [
            (carriers, forms.lines[i], forms.spellings[i], texts[phrase]) for i, phrase in places
        ]
