"""A system's text as normalized units to vote on, each of which remembers how it was written."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from afterword.metrics.alignment import Words, unit_alignment
from afterword.records import Span
from afterword.text.normalizers import Tokenizer, built_in

_PLAIN = Tokenizer(built_in("basic"))


class Writing(NamedTuple):
    """Words that normalize together, such as "$5 million". Mostly it is one word and one unit."""

    spans: Sequence[Span]
    first: int  # of the ballot's units
    size: int


class Ballot(NamedTuple):
    units: list[str]
    writings: list[Writing]  # for each unit


def ballots_of(utterances: Sequence[Sequence[Span]], tokenizer: Tokenizer) -> list[Ballot]:
    texts = list({span.text for spans in utterances for span in spans})
    alone, plain = (dict(zip(texts, each(texts), strict=True)) for each in (tokenizer, _PLAIN))
    ballots = []
    wholes = tokenizer([" ".join([span.text for span in spans]) for spans in utterances])
    for spans, whole in zip(utterances, wholes, strict=True):
        ballot = Ballot([], [])
        for (i, a), (j, b) in itertools.pairwise(_cuts([alone[span.text] for span in spans], whole)):
            # Scoring drops fillers, but they were said, so they get a vote. Tags such as <unk> get none.
            units = whole[a:b] or [unit for span in spans[i:j] for unit in plain[span.text]]
            ballot.writings.extend([Writing(spans[i:j], len(ballot.units), len(units))] * len(units))
            ballot.units.extend(units)
        ballots.append(ballot)
    return ballots


def _cuts(parts: Sequence[Words], whole: Words) -> list[tuple[int, int]]:
    """Return the gaps between spans that normalizing leaves, each with its place in `whole`."""
    known = list(itertools.chain.from_iterable(parts))
    starts = list(itertools.accumulate(map(len, parts), initial=0))
    if known == whole:
        return list(enumerate(starts))
    same = {i: j for kind, i, j in unit_alignment(known, whole).columns() if kind == "equal"}
    same |= {-1: -1, len(known): len(whole)}
    inner = [
        (k, same[i]) for k, i in enumerate(starts[:-1]) if k and i in same and same.get(i - 1) == same[i] - 1
    ]
    return [(0, 0), *inner, (len(parts), len(whole))]
