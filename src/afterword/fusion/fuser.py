"""Joins one model's labels with an LM and a phrase list, once, for any weights and any search."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from afterword.compiled import read_only
from afterword.errors import counted, some, warn
from afterword.fusion import lexicon, trie
from afterword.fusion.advance import Fusion
from afterword.fusion.phrases import PhraseList, Phrases, as_list, compile_phrases
from afterword.fusion.spelling import Alphabet, Spelling
from afterword.fusion.weights import Defaults, Weights, resolve
from afterword.lm.automaton import ARC, NO_STATES, Automaton
from afterword.lm.model import NgramModel

# Stand-ins of the real types, so that one compiled search serves with and without an LM.
_NO_LM = Automaton(read_only(np.zeros(0, ARC)), NO_STATES)
_NO_LEXICON = lexicon.Lexicon(
    read_only(np.zeros(trie.RESERVED, lexicon.NODE)), False, 0, 0.0, read_only(np.zeros(0, np.int64))
)


class Fuser:
    def __init__(
        self,
        spelling: Spelling,
        alphabet: Alphabet,
        defaults: Defaults,
        lm: NgramModel | None,
        phrases: Phrases | None,
    ) -> None:
        self._spelling, self._alphabet, self._defaults, self._lm = spelling, alphabet, defaults, lm
        self._lexicon = lexicon.build_lexicon(lm, alphabet) if lm else _NO_LEXICON
        self._recent: tuple[list[Any], PhraseList] = ([], compile_phrases([], self._alphabet))
        self.phrases = tuple(as_list(phrases))
        self.listed = self.compile(self.phrases)
        report_unspellable(self.listed.unspellable)

    def resolve(self, weights: Weights) -> Weights:
        """Fill in the defaults that suit these labels and this LM."""
        return Weights(*self.fusion(weights).weights)

    def fusion(self, weights: Weights) -> Fusion:
        resolved = resolve(weights, self._lm.unknown_rate if self._lm else None, self._defaults)
        automaton = self._lm.automaton if self._lm else _NO_LM
        return Fusion(self._spelling, bool(self._lm), automaton, self._lexicon, self.listed.nodes, resolved)

    def compile_each(self, lists: Sequence[Phrases | PhraseList | None]) -> list[PhraseList]:
        lists = list(lists)  # holds every object, so that no id is used twice
        compiled: dict[int, PhraseList] = {}
        for phrases in lists:
            if id(phrases) not in compiled:
                compiled[id(phrases)] = phrases if isinstance(phrases, PhraseList) else self.compile(phrases)
        return [compiled[id(phrases)] for phrases in lists]

    def compile(self, phrases: Phrases | None) -> PhraseList:
        """Compile a list. Callers often pass the same one each time, so the last is kept."""
        wanted, recent = as_list(phrases), self._recent
        if wanted != recent[0]:
            self._recent = recent = wanted, compile_phrases(wanted, self._alphabet)
        return recent[1]


def report_unspellable(phrases: Sequence[str]) -> None:
    if distinct := list(dict.fromkeys(phrases)):
        warn(
            f"The model cannot spell {counted(len(distinct), 'phrase')}: {some(distinct)}. "
            "Write them in the model's own characters."
        )
