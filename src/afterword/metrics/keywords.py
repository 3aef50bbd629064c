"""Errors on listed words and phrases, apart from the rest: B-WER and U-WER (Le et al. 2021)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.metrics.alignment import KINDS, Alignment, Words


class KeywordCounts(NamedTuple):
    words: int  # reference words inside a keyword
    substitutions: int  # of those
    deletions: int
    insertions: int  # of words inside a keyword
    in_reference: int  # whole occurrences
    in_hypothesis: int
    found: int  # occurrences in the reference that came out with no error


_NONE = KeywordCounts(0, 0, 0, 0, 0, 0, 0)


class Keywords:
    def __init__(self, phrases: Iterable[Words]) -> None:
        self._phrases = {tuple(phrase) for phrase in phrases if phrase}
        self._lengths: dict[str, set[int]] = {}
        for phrase in self._phrases:
            self._lengths.setdefault(phrase[0], set()).add(len(phrase))

    def spans(self, words: Words) -> list[range]:
        if self._lengths.keys().isdisjoint(words):
            return []
        return [
            range(i, i + length)
            for i, word in enumerate(words)
            for length in self._lengths.get(word, ())
            if i + length <= len(words) and tuple(words[i : i + length]) in self._phrases
        ]


def count_keywords(lists: Sequence[Keywords], alignment: Alignment) -> KeywordCounts:
    spoken, written = ({span for each in lists for span in each.spans(side)} for side in alignment[:2])
    if not (spoken or written):
        return _NONE
    listed, listed_written = ({i for span in spans for i in span} for spans in (spoken, written))
    kinds = [
        kind for kind, i, j in alignment.edits if (j in listed_written if kind == "insert" else i in listed)
    ]
    found = sum(unharmed(spoken, alignment))
    return KeywordCounts._make((len(listed), *map(kinds.count, KINDS), len(spoken), len(written), found))


def unharmed(spans: Iterable[Sequence[int]], alignment: Alignment) -> list[bool]:
    """Say of each run of reference words whether it came out with no error in it."""
    wrong = {edit.reference for edit in alignment.edits if edit.kind != "insert"}
    split_before = {edit.reference for edit in alignment.edits if edit.kind == "insert"}
    return [wrong.isdisjoint(span) and split_before.isdisjoint(span[1:]) for span in spans]
