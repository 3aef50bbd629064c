"""Tracing normalized words back to the words of the file, which carry speakers, times and confidences.

Normalizers join, split and drop words. So each span is also normalized by itself, and the result is aligned
with the whole text's. That works for any normalizer.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.metrics.alignment import Words, unit_alignment
from afterword.records import Span
from afterword.text.normalizers import Tokenizer


class Origins:
    def __init__(self, spans: Sequence[Sequence[Span]], tokenizer: Tokenizer) -> None:
        self.spans = spans  # of each utterance
        texts = list({span.text for each in spans for span in each})
        self._words = dict(zip(texts, tokenizer(texts), strict=True))

    def of(self, utterance: int, words: Words) -> NDArray[np.intp]:
        """Return the index of the span that each of an utterance's words came from."""
        parts = [self._words[span.text] for span in self.spans[utterance]]
        if len(parts) < 2 or not (known := list(itertools.chain.from_iterable(parts))):
            return np.zeros(len(words), np.intp)
        sources = np.arange(len(parts)).repeat(list(map(len, parts)))
        return sources[positions_in(known, words)]


def positions_in(known: Words, words: Words) -> NDArray[np.intp]:
    """Return the place in `known` of each of `words`. One that is not there gets its neighbour's."""
    if known == words:
        return np.arange(len(words))
    alignment = unit_alignment(known, words)
    places = [max(i - (kind == "insert"), 0) for kind, i, _ in alignment.columns() if kind != "delete"]
    return np.array(places, np.intp)
