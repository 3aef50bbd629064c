"""Error counts for tuning."""

from collections.abc import Sequence

import numpy as np

from afterword.metrics.alignment import Rules
from afterword.metrics.corpus import align_pair
from afterword.text.normalizers import Tokenizer


class ErrorCounter:
    """Counts errors against fixed references again and again, remembering the hypotheses it has seen."""

    def __init__(self, references: Sequence[str], tokenizer: Tokenizer) -> None:
        self._tokenizer, self._references = tokenizer.for_hypotheses, tokenizer.lines(references).split("\n")
        self._seen: dict[tuple[int, str], int] = {}
        self.lengths = np.array([len(line.split()) for line in self._references])

    def of(self, hypotheses: Sequence[tuple[int, str]]) -> list[int]:
        """Return the errors of each (reference index, text) pair."""
        new = [pair for pair in hypotheses if pair not in self._seen]
        lines = self._tokenizer.lines([text for _, text in new]).split("\n")
        for (i, text), line in zip(new, lines, strict=False):
            self._seen[i, text] = len(align_pair(self._references[i], line, Rules()).edits)
        return [self._seen[pair] for pair in hypotheses]
