"""Which words one system gets right that another gets wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.metrics.alignment import Alignment, Edit, Words


class WordChange(NamedTuple):
    """A reference word that one system gets right and the other does not."""

    word: str  # empty for a word that was inserted
    wrong: str  # what the erring system wrote; empty for a word that was deleted
    times: int


def changed_words(
    before: Iterable[Alignment], after: Iterable[Alignment]
) -> tuple[list[WordChange], list[WordChange]]:
    """Return the errors that only `before` makes (fixed) and that only `after` makes (broken)."""
    fixed: Counter[tuple[str, str]] = Counter()
    broken: Counter[tuple[str, str]] = Counter()
    for old, new in zip(before, after, strict=True):
        if old != new:
            was, now = _mistakes(*old), _mistakes(*new)
            fixed.update(mistake for place, mistake in was.items() if place not in now)
            broken.update(mistake for place, mistake in now.items() if place not in was)
    return _ranked(fixed), _ranked(broken)


def _mistakes(
    reference: Words, hypothesis: Words, edits: Sequence[Edit]
) -> dict[tuple[int, int], tuple[str, str]]:
    """Map each place to its (right, wrong) pair. One word's pieces stay together: "met form in"."""
    mistakes = {}
    for run in _runs(edits):
        words = [edit.reference for edit in run if edit.kind != "insert"]
        written = [hypothesis[edit.hypothesis] for edit in run if edit.kind != "delete"]
        if len(words) <= 1:
            right = "".join(reference[i] for i in words)
            mistakes[run[0].reference, len(words)] = right, " ".join(written)
            continue
        for edit in run:
            if edit.kind != "insert":
                wrong = hypothesis[edit.hypothesis] if edit.kind == "replace" else ""
                mistakes[edit.reference, 1] = reference[edit.reference], wrong
    return mistakes


def _runs(changes: Sequence[Edit]) -> list[list[Edit]]:
    runs: list[list[Edit]] = []
    reach = -1
    for edit in changes:
        if edit.reference != reach:
            runs.append([])
        runs[-1].append(edit)
        reach = edit.reference + (edit.kind != "insert")
    return runs


def _ranked(counter: Counter[tuple[str, str]]) -> list[WordChange]:
    changes = [WordChange(word, wrong, times) for (word, wrong), times in counter.items()]
    return sorted(changes, key=lambda change: (-change.times, -len(change.word), change))
