"""Which words one system gets right that another gets wrong."""

import operator
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.metrics.alignment import DELETE, INSERT
from afterword.metrics.corpus import Alignments


class WordChange(NamedTuple):
    """A reference word that one system gets right and the other does not."""

    word: str  # empty for a word that was inserted
    wrong: str  # what the erring system wrote; empty for a word that was deleted
    times: int


def changed_words(before: Alignments, after: Alignments) -> tuple[list[WordChange], list[WordChange]]:
    """Return the errors that only `before` makes (fixed) and that only `after` makes (broken)."""
    was, now = _mistakes(before), _mistakes(after)
    old, new = ((each[0] << 32) + 2 * each[1] + each[2] for each in (was, now))  # where each one is
    return _ranked(before, was[:, ~np.isin(old, new)]), _ranked(after, now[:, ~np.isin(new, old)])


def _mistakes(alignments: Alignments) -> NDArray[np.int64]:
    """Return each one's utterance, its place and length (0 or 1) in the reference, and its hypothesis span.

    One word's pieces stay together: "met form in".
    """
    utterances, kinds, places, theirs = alignments.edits.T.astype(np.int64)
    said, ends = kinds != INSERT, theirs + (kinds != DELETE)
    follows = np.zeros(len(kinds), np.bool_)
    follows[1:] = (utterances[1:] == utterances[:-1]) & (places[1:] == (places + said)[:-1])
    firsts, runs = np.flatnonzero(~follows), np.cumsum(~follows) - 1
    words, lasts = np.bincount(runs, said).astype(np.int64), firsts + np.bincount(runs) - 1
    whole = np.stack([utterances[firsts], places[firsts], words, theirs[firsts], ends[lasts]])
    single = np.stack([utterances, places, said, theirs, ends])
    mistakes = np.concatenate([whole[:, words <= 1], single[:, said & (words[runs] > 1)]], axis=1)
    ordered: NDArray[np.int64] = mistakes[:, np.argsort(mistakes[0], kind="stable")]
    return ordered


def _ranked(alignments: Alignments, mistakes: NDArray[np.int64]) -> list[WordChange]:
    utterances, *spans = mistakes.tolist()
    pairs = (
        (said[place] if length else "", " ".join(written[first:last]))
        for (said, written), place, length, first, last in zip(
            alignments.words_of(utterances), *spans, strict=True
        )
    )
    changes = [WordChange(word, wrong, times) for (word, wrong), times in Counter(pairs).items()]
    # Sorts by one plain key at a time are several times as fast as one by a tuple.
    changes.sort(key=operator.attrgetter("wrong"))
    changes.sort(key=operator.attrgetter("word"))
    changes.sort(key=lambda change: -(change.times << 32) - len(change.word))
    return changes
