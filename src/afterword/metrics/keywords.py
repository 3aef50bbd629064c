"""Errors on listed words and phrases, apart from the rest: B-WER and U-WER (Le et al. 2021)."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.metrics.alignment import Edit, Words


class KeywordCounts(NamedTuple):
    words: int  # reference words inside a keyword
    errors: int  # on those, plus inserted words inside a keyword
    in_reference: int  # whole occurrences
    in_hypothesis: int
    found: int  # occurrences in the reference that came out with no error


class Keywords:
    def __init__(self, phrases: Iterable[Words]) -> None:
        self._phrases = {tuple(phrase) for phrase in phrases if phrase}
        self._lengths: dict[str, set[int]] = {}
        for phrase in self._phrases:
            self._lengths.setdefault(phrase[0], set()).add(len(phrase))

    def spans(self, words: Words) -> list[range]:
        return [
            range(i, i + length)
            for i, word in enumerate(words)
            for length in self._lengths.get(word, ())
            if i + length <= len(words) and tuple(words[i : i + length]) in self._phrases
        ]


def count_keywords(
    lists: Sequence[Keywords], reference: Words, hypothesis: Words, changes: Sequence[Edit]
) -> KeywordCounts:
    spoken, written = (
        {span for each in lists for span in each.spans(side)} for side in (reference, hypothesis)
    )
    listed, listed_written = ({i for span in spans for i in span} for spans in (spoken, written))
    wrong = {edit.reference for edit in changes if edit.kind != "insert"}
    inserted = [edit for edit in changes if edit.kind == "insert"]
    split_before = {edit.reference for edit in inserted}
    errors = len(wrong & listed) + sum(edit.hypothesis in listed_written for edit in inserted)
    found = sum(wrong.isdisjoint(span) and split_before.isdisjoint(span[1:]) for span in spoken)
    return KeywordCounts(len(listed), errors, len(spoken), len(written), found)
