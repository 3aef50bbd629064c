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


class _AnyCharacter(Alphabet):
    def __missing__(self, code: int) -> str:
        self[code] = chr(code)
        return self[code]


class TextScorer:
    def __init__(self, fuser: Fuser, composes: bool = False) -> None:
        """Score with a search's own tables. `composes` is for texts that its model did not write."""
        self.fuser, self._composes = fuser, composes

    @classmethod
    def of(cls, lm: NgramModel | None) -> "TextScorer":
        """For any system's texts."""
        spelling = _spelling(ascii_only=True)[1]
        return cls(Fuser(spelling, _AnyCharacter(spelling.symbols), SECOND_PASS, lm, None), composes=True)

    def spelled(self, texts: Sequence[str], weights: Weights | None = None) -> tuple[Fusion, Characters]:
        """Make each text a token."""
        if self._composes:
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        encoded = [text.encode(errors="replace") for text in texts]
        data, starts = b"".join(encoded), read_only(np.cumsum([0, *map(len, encoded)], dtype=np.int64))
        characters, spelling = _spelling(ascii_only=data.isascii())
        fusion = self.fuser.fusion(weights or Weights())._replace(spelling=spelling)
        return fusion, characters._replace(text=np.frombuffer(data, np.uint8), starts=starts)

    def parts(self, texts: Sequence[str]) -> Records:
        """Return each text's score parts, the end of its sentence included."""
        fusion, characters = self.spelled(texts)
        begin(fusion, fused := np.zeros(len(texts), FUSED))
        for tokens in (np.arange(len(texts)), np.full(len(texts), END_OF_TEXT)):
            advance_each(fusion, characters, np.repeat(addresses([UNBIASED]), len(texts)), fused, tokens)
        return fused

    def word_scores(self, words: Sequence[str]) -> list[float]:
        """Return each word's log-probability after those before it, rounded for a file."""
        (fusion, characters), totals = self.spelled([word + " " for word in words]), [0.0]
        begin(fusion, fused := np.zeros(1, FUSED))
        called = addresses([UNBIASED])
        for token in np.arange(len(words))[:, None]:
            advance_each(fusion, characters, called, fused, token)
            totals.append(fused["lm"][0])
        scores: list[float] = np.diff(totals).round(2).tolist()
        return scores


@functools.cache
def _spelling(ascii_only: bool) -> tuple[Characters, Spelling]:
    """A loose byte brings in every character, which takes a third of a second."""
    return spell_by_character(["".join(map(chr, range(128))) if ascii_only else "\udc80"])[:2]
