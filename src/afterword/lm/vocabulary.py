"""How a model's words are numbered and scored, and the limits on its size."""

import math
import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import hot

SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = 0, 1, 2
EMPTY_CONTEXT = 0  # the state that has seen no word

LN10 = math.log(10)
IMPOSSIBLE = -99.0  # the log10 of zero, in other tools' files

MAX_ORDER = 12
MAX_NGRAMS = 2_000_000_000  # indices are 32 bits wide


def in_id_order(words: Iterable[str]) -> list[str]:
    """Number a vocabulary: the special words, then the rest in hash order, for `likely_place`."""
    ordinary = sorted(set(words).difference(SPECIAL_WORDS))
    hashes = np.fromiter(map(zlib.crc32, map(str.encode, ordinary)), np.uint32, len(ordinary))
    return [*SPECIAL_WORDS, *map(ordinary.__getitem__, np.argsort(hashes, kind="stable").tolist())]


@hot
def likely_place(word: int, low: int, high: int, low_word: int, high_word: int) -> int:
    """Guess where `word` is among sorted ids. In hash order they spread evenly, so three guesses find it."""
    return min(low + int((word - low_word) * (high - low) / (high_word - low_word)), high - 1)


def ids_in(words: list[str], wanted: Iterable[str]) -> NDArray[np.int32]:
    """Return the place in `words` of each wanted word, or UNKNOWN."""
    ids = {word: i for i, word in enumerate(words)}
    return np.fromiter((ids.get(word, UNKNOWN) for word in wanted), np.int32)


def expected_unknown_rate(unigrams: NDArray[np.float32], counts: Iterable[int]) -> float:
    """Estimate the Good-Turing rate, singletons over words, from what any model file holds.

    Words seen once share the lowest score, and distinct n-grams stand for words, which is not fooled by a
    small text pasted many times. A text that is small in n-grams is never trusted to cover the language.
    """
    sizes, ordinary = list(counts), unigrams[END + 1 :]
    if len(sizes) == 1:
        return 0.5
    singletons = int(np.count_nonzero(ordinary == ordinary.min(initial=0)))
    return min(1.0, max(singletons / max(sizes), 5 / math.sqrt(max(sizes))))
