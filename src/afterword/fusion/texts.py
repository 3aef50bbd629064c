"""Fusion for finished words and texts, so that a second pass scores them exactly as a search would."""

import functools
import unicodedata
from collections.abc import Sequence

import numpy as np

from afterword.compiled import Records, read_only
from afterword.fusion.advance import Fusion
from afterword.fusion.batched import (
    END_OF_TEXT,
    FUSED,
    Characters,
    addresses,
    advance_each,
    begin,
    spell_by_character,
)
from afterword.fusion.fuser import Fuser
from afterword.fusion.phrases import NO_PHRASES, PhraseList
from afterword.fusion.spelling import Alphabet, Spelling
from afterword.fusion.weights import SECOND_PASS, Weights
from afterword.lm.model import NgramModel

UNBIASED = PhraseList(NO_PHRASES)

_ANY_CHARACTER = ["\udc80"]  # a loose byte


class TextScorer:
    def __init__(self, fuser: Fuser, composes: bool = False) -> None:
        """Score with a search's own tables. `composes` is for texts that its model did not write."""
        self._characters, spelling, _ = _spelling_of_everything()
        self.fuser, self._composes = fuser.with_spelling(spelling), composes

    @classmethod
    def of(cls, lm: NgramModel | None) -> "TextScorer":
        """For any system's texts."""
        _, spelling, alphabet = _spelling_of_everything()
        return cls(Fuser(spelling, alphabet, SECOND_PASS, lm, None), composes=True)

    def spelled(self, texts: Sequence[str]) -> Characters:
        """Make each text a token."""
        if self._composes:
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        encoded = [text.encode(errors="replace") for text in texts]
        starts = read_only(np.cumsum([0, *map(len, encoded)], dtype=np.int64))
        return self._characters._replace(text=np.frombuffer(b"".join(encoded), np.uint8), starts=starts)

    @functools.cached_property
    def _fusion(self) -> Fusion:
        return self.fuser.fusion(Weights())

    def parts(self, texts: Sequence[str]) -> Records:
        """Return each text's score parts, the end of its sentence included."""
        fused, called = self._begin(len(texts))
        characters = self.spelled(texts)
        for tokens in (np.arange(len(texts)), np.full(len(texts), END_OF_TEXT)):
            advance_each(self._fusion, characters, called, fused, tokens)
        return fused

    def word_scores(self, words: Sequence[str]) -> list[float]:
        """Return each word's log-probability after those before it."""
        fused, called = self._begin(1)
        characters, totals = self.spelled([word + " " for word in words]), [0.0]
        for token in np.arange(len(words))[:, None]:
            advance_each(self._fusion, characters, called, fused, token)
            totals.append(fused["lm"][0])
        scores: list[float] = np.diff(totals).tolist()
        return scores

    def _begin(self, count: int) -> tuple[Records, Records]:
        begin(self._fusion, fused := np.zeros(count, FUSED))
        return fused, np.repeat(addresses([UNBIASED]), count)


@functools.cache
def _spelling_of_everything() -> tuple[Characters, Spelling, Alphabet]:
    return spell_by_character(_ANY_CHARACTER)
