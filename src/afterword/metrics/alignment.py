"""The edits that turn a reference into a hypothesis, at unit cost."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

Words = Sequence[str]


class Edit(NamedTuple):
    kind: str  # "replace", "delete" or "insert"
    reference: int  # the position in each sequence
    hypothesis: int


def edits(reference: Words, hypothesis: Words) -> list[Edit]:
    """Return a shortest list of edits, in memory linear in the input."""
    if reference == hypothesis:
        return []
    ids: dict[str, int] = {}  # RapidFuzz would compare the words' hashes, which can collide
    ours = [ids.setdefault(word, len(ids)) for word in reference]
    theirs = [ids.get(word, len(ids)) for word in hypothesis]
    hint = len(ours) // 8 if len(ours) > 1000 else None
    return list(map(Edit._make, Levenshtein.editops(ours, theirs, score_hint=hint).as_list()))
