"""Joins one model's labels with an LM and a phrase list, once, for any weights and any search."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from afterword.compiled import read_only
from afterword.errors import InputError, counted, some, warn
from afterword.fusion import lexicon, trie
from afterword.fusion.advance import Fusion
from afterword.fusion.phrase_forms import Phrases, as_list, texts_of
from afterword.fusion.phrases import NO_PHRASES, PhraseList, compile_phrases
from afterword.fusion.rewriting import Writing
from afterword.fusion.spelling import Alphabet, Spelling
from afterword.fusion.weights import Defaults, Weights, resolve
from afterword.lm.automaton import ARC, NO_STATES, Automaton
from afterword.lm.model import NgramModel
from afterword.records import Phrase

# Stand-ins of the real types, so that one compiled search serves with and without an LM.
_NO_LM = Automaton(read_only(np.zeros(0, ARC)), NO_STATES)
_NO_LEXICON = lexicon.Lexicon(
    read_only(np.zeros(trie.RESERVED, lexicon.NODE)), False, 0, 0.0, read_only(np.zeros(0, np.int64))
)


# For a word outside a closed vocabulary. They are finite so that some hypothesis always survives.
_BARRED = {"unknown_word": -200.0, "unknown_character": -30.0}


class Fuser:
    def __init__(
        self,
        spelling: Spelling,
        alphabet: Alphabet,
        defaults: Defaults,
        lm: NgramModel | None,
        phrases: Phrases | None,
        vocabulary: Iterable[str] | None = None,
        sentences: bool = True,
    ) -> None:
        self._spelling, self._alphabet, self._defaults, self.lm = spelling, alphabet, defaults, lm
        self._lexicon = lexicon.build_lexicon(lm, alphabet) if lm else _NO_LEXICON
        self._recent: tuple[list[Any], PhraseList] = ([], PhraseList(NO_PHRASES))
        self.phrases, self.sentences = tuple(as_list(phrases)), sentences
        self.vocabulary = None if vocabulary is None else tuple(texts_of(vocabulary))
        # A phrase of no weight earns nothing, but is not unknown.
        allowed = [Phrase(word.lower(), 0.0) for word in self.vocabulary or ()]
        self.listed = compile_phrases([*self.phrases, *allowed], alphabet, vocabulary is None)
        if vocabulary is not None and not len(self.listed.nodes):
            raise InputError("the vocabulary holds no word that the model can spell")
        report_unspellable(self.listed.unspellable)

    def check(self, lm: NgramModel) -> None:
        """Refuse another LM whose words these labels cannot spell."""
        lexicon.build_lexicon(lm, self._alphabet)

    def resolve(self, weights: Weights) -> Weights:
        """Fill in the defaults that suit these labels and this LM."""
        return Weights(*self.fusion(weights).weights)

    def fusion(self, weights: Weights) -> Fusion:
        resolved = resolve(weights, self.lm.unknown_rate if self.lm else None, self._defaults)
        closed = self.vocabulary is not None
        automaton = self.lm.automaton if self.lm else _NO_LM
        return Fusion(
            self._spelling,
            bool(self.lm),
            automaton,
            self._lexicon,
            self.listed.nodes,
            resolved._replace(**_BARRED) if closed else resolved,
            closed,
            self.sentences,
        )

    def writing(self, called: PhraseList, biased: bool) -> Writing:
        rewriters = [each.rewriter for each in (called, self.listed) if each.rewriter]
        allowed = () if self.vocabulary is None else (self._listed_words, frozenset(called.lines.split()))
        return Writing(rewriters, biased, allowed, self._alphabet)

    @functools.cached_property
    def _listed_words(self) -> frozenset[str]:
        return frozenset(self.listed.lines.split())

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
            self._recent = recent = wanted, compile_phrases(wanted, self._alphabet, self.vocabulary is None)
        return recent[1]


def report_unspellable(phrases: Sequence[str]) -> None:
    if distinct := list(dict.fromkeys(phrases)):
        warn(
            f"The model cannot spell {counted(len(distinct), 'phrase')}: {some(distinct)}. "
            "Write them in the model's own characters."
        )
