"""Error counts, which add up over utterances. Rates are only ever computed from their sums."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afterword.metrics.alignment import Edit, edits
from afterword.text.normalizers import Tokenizer


class Counts(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int


def count(changes: Sequence[Edit]) -> Counts:
    kinds = [edit.kind for edit in changes]
    return Counts(kinds.count("replace"), kinds.count("delete"), kinds.count("insert"))


class ErrorCounter:
    """Counts errors against fixed references again and again, remembering the hypotheses it has seen."""

    def __init__(self, references: Sequence[str], tokenizer: Tokenizer) -> None:
        self._tokenizer, self._references = tokenizer, tokenizer(references)
        self._seen: dict[tuple[int, str], int] = {}
        self.lengths = np.array([len(words) for words in self._references])

    def of(self, hypotheses: Sequence[tuple[int, str]]) -> list[int]:
        """Return the errors of each (reference index, text) pair."""
        new = [pair for pair in hypotheses if pair not in self._seen]
        for (i, text), words in zip(new, self._tokenizer([text for _, text in new]), strict=True):
            self._seen[i, text] = len(edits(self._references[i], words))
        return [self._seen[pair] for pair in hypotheses]
