"""One hypothesis for a recording, from those of the stretches that it was cut into."""

import heapq
import operator
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from afterword.records import Chunk, Hypothesis, Scores, Transcript
from afterword.text.scripts import join_words

NOTHING = Hypothesis("", (), Scores(0.0, 0.0, 0.0, 0, 0.0, 0, 0))


class _Chain(NamedTuple):
    scores: Scores
    last: Hypothesis
    before: "_Chain | None"


class Joiner:
    """Keeps the best ways to choose one alternative from each stretch."""

    def __init__(self, nbest: int) -> None:
        self._nbest, self._chains = nbest, [_Chain(NOTHING.scores, NOTHING, None)]

    def add(self, best: Hypothesis) -> None:
        # The pair of ranks (i, j) has at least i * j - 1 better ones.
        options = best.nbest
        pairs = [
            (chain, each) for i, chain in enumerate(self._chains, 1) for each in options[: self._nbest // i]
        ]
        # The first stays first: chosen for its expected errors, it may not have the highest total.
        kept = heapq.nlargest(
            self._nbest - 1, pairs[1:], lambda pair: pair[0].scores.total + pair[1].scores.total
        )
        self._chains = [
            _Chain(Scores(*map(operator.add, chain.scores, each.scores)), each, chain)
            for chain, each in (pairs[0], *kept)
        ]

    def finish(self) -> Hypothesis:
        """Return the whole, and be ready for another recording."""
        wholes: dict[str, Hypothesis] = {}
        for chain in self._chains:
            whole = _spelled(chain)
            wholes.setdefault(whole.text, whole)
        self._chains = [_Chain(NOTHING.scores, NOTHING, None)]
        best, *others = wholes.values()
        return best._replace(alternatives=tuple(others))


def joined(found: Iterable[tuple[Chunk, Hypothesis]], nbest: int) -> Iterator[Transcript]:
    """Yield a transcript for each final chunk."""
    joiner = Joiner(nbest)
    for chunk, best in found:
        joiner.add(best)
        if chunk.final:
            whole = joiner.finish()
            yield Transcript(chunk.utterance, None if chunk.error else whole, chunk.error)


def _spelled(chain: _Chain) -> Hypothesis:
    parts: list[Hypothesis] = []
    link: _Chain | None = chain
    while link:
        parts += [link.last] if link.last.text else []
        link = link.before
    parts.reverse()
    words = tuple(word for part in parts for word in part.words)
    evidence = tuple(each for part in parts for each in part.evidence)
    text, calibrated = join_words(part.text for part in parts), any(part.calibrated for part in parts)
    return Hypothesis(
        text, words, chain.scores, (), evidence if len(evidence) == len(words) else (), calibrated
    )
