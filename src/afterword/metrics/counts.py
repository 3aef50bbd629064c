"""Error counts for tuning."""

from collections.abc import Sequence

import numpy as np

from afterword.metrics.alignment import Rules
from afterword.metrics.corpus import align_pair
from afterword.metrics.false_alarms import Listed
from afterword.text.normalizers import Tokenizer


class ErrorCounter:
    """Counts errors against fixed references again and again, remembering the hypotheses it has seen.

    A `listed` phrase that was not spoken is one more error: a wrong drug name is worse than a misspelling.
    """

    def __init__(self, references: Sequence[str], tokenizer: Tokenizer, listed: Listed | None = None) -> None:
        self._listed = listed
        self._tokenizer, self._references = tokenizer.for_hypotheses, tokenizer.lines(references).split("\n")
        self._seen: dict[tuple[int, str], int] = {}
        self.lengths = np.array([len(line.split()) for line in self._references])

    def of(self, hypotheses: Sequence[tuple[int, str]]) -> list[int]:
        """Return the errors of each (reference index, text) pair."""
        new = [pair for pair in hypotheses if pair not in self._seen]
        lines = self._tokenizer.lines([text for _, text in new]).split("\n")
        for (i, text), line in zip(new, lines, strict=False):
            alarms = self._listed.unspoken(i, self._references[i], line).total() if self._listed else 0
            self._seen[i, text] = len(align_pair(self._references[i], line, Rules()).edits) + alarms
        return [self._seen[pair] for pair in hypotheses]
