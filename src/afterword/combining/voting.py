"""The vote in each slot, and the winners written out as their systems wrote them."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afterword.combining.ballots import Ballot, Writing
from afterword.combining.network import Slot, line_up
from afterword.records import Span, Word
from afterword.text.prose import Style

# A vote counts 1 at this confidence. So does one without a confidence, and one for no word.
_USUAL_CONFIDENCE, _CONFIDENCE_WEIGHT = 0.7, 0.7
_DOUBT = 50  # slots of average disagreement, so that a few words do not rank the systems


class Poll(NamedTuple):
    """One utterance. Systems that lack it abstain."""

    systems: Sequence[int]
    ballots: Sequence[Ballot]
    slots: Sequence[Slot]

    @classmethod
    def of(cls, ballots: Sequence[Ballot | None]) -> "Poll":
        cast = {system: ballot for system, ballot in enumerate(ballots) if ballot is not None}
        return cls(list(cast), list(cast.values()), line_up([ballot.units for ballot in cast.values()]))

    def winners(self, weights: Sequence[float]) -> Iterator[tuple[Slot, str, float]]:
        """Yield each slot, its word or "", and that one's share. Of equals the earlier system's wins."""
        own, everyone = [weights[system] for system in self.systems], range(len(self.systems))
        for slot in self.slots:
            if len(slot.votes) == 1 and slot.filled == len(own):
                yield slot, next(iter(slot.votes)), 1.0
                continue
            chosen = {
                k: (word, self.ballots[k].writings[j]) for word, each in slot.votes.items() for k, j in each
            }
            tally: dict[str, float] = {}
            for k in everyone:
                word, writing = chosen.get(k, ("", None))
                tally[word] = tally.get(word, 0.0) + own[k] * _strength(writing)
            best = max(tally, key=lambda word: round(tally[word], 9))
            yield slot, best, tally[best] / (sum(tally.values()) or 1)

    def words(self, weights: Sequence[float], styles: Sequence[Style]) -> list[Word]:
        won = [each for each in self.winners(weights) if each[1]]
        places = [dict(slot.votes[unit]) for slot, unit, _ in won]
        words, at = [], 0
        while at < len(won):
            slot, unit, _ = won[at]
            spans, count, style = [Span(unit)], 1, None
            for k, j in sorted(places[at].items()):
                writing = self.ballots[k].writings[j]
                ahead = [each.get(k) for each in places[at : at + writing.size]]
                if ahead == list(range(writing.first, writing.first + writing.size)):
                    spans, count, style = list(writing.spans), writing.size, styles[self.systems[k]]
                    break
            share = round(min(share for _, _, share in won[at : at + count]), 4)
            start, end = self._time(slot, unit)[0], self._time(*won[at + count - 1][:2])[1]
            for n, span in enumerate(spans):
                text = span.text if style is styles[0] else styles[0].adopt(span.text, style)
                edges = (start + (end - start) * side / len(spans) for side in (n, n + 1))
                times = (
                    (span.start, span.end)
                    if span.start is not None and span.end is not None
                    else tuple(edges)
                )
                words.append(Word(text, times[0], times[1], share))
            at += count
        return _in_time(words)

    def _time(self, slot: Slot, unit: str) -> tuple[float, float]:
        """Take the times of the first system that has any here, with this word if possible."""
        for votes in (slot.votes[unit], *slot.votes.values()):
            for k, j in sorted(votes):
                spans, first, count = self.ballots[k].writings[j]
                if (start := spans[0].start) is not None and (end := spans[-1].end) is not None:
                    step = (end - start) / count
                    return start + step * (j - first), start + step * (j - first + 1)
        return math.nan, math.nan


def estimate_weights(polls: Sequence[Poll], systems: int) -> list[float]:
    """Weigh each system by the log-odds that it agrees with an even vote. Two cannot outvote each other."""
    differing, cast = np.zeros((2, systems))
    for poll in (each for each in polls if len(each.systems) > 2):
        agreeing = [0] * len(poll.systems)
        for slot, unit, _ in poll.winners([1.0] * systems):
            voters = {k for votes in ([slot.votes[unit]] if unit else slot.votes.values()) for k, _ in votes}
            for k in voters if unit else set(range(len(agreeing))) - voters:
                agreeing[k] += 1
        differing[list(poll.systems)] += len(poll.slots) - np.array(agreeing)
        cast[list(poll.systems)] += len(poll.slots)
    usual = (differing.sum() + 1) / (cast.sum() + 2)
    rates = ((differing + _DOUBT * usual) / (cast + _DOUBT)).clip(0.01, 0.49)
    odds = np.log((1 - rates) / rates)
    weights: list[float] = (odds / odds.mean()).round(3).tolist()
    return weights


def _strength(writing: Writing | None) -> float:
    stated = [span.confidence for span in writing.spans if span.confidence is not None] if writing else []
    return 1 + _CONFIDENCE_WEIGHT * (min(stated, default=_USUAL_CONFIDENCE) - _USUAL_CONFIDENCE)


def _in_time(words: list[Word]) -> list[Word]:
    """Words that only untimed systems had go between their neighbours, and no word starts before the last."""
    edges = np.array([word[1:3] for word in words], np.float64).reshape(-1)
    if not len(known := np.flatnonzero(~np.isnan(edges))):
        return words
    starts, ends = np.interp(np.arange(len(edges)), known, edges[known]).reshape(-1, 2).T
    starts = np.maximum.accumulate(starts)
    times = zip(starts.round(3).tolist(), np.maximum(starts, ends).round(3).tolist(), strict=True)
    return [Word(word.word, *pair, word.confidence) for word, pair in zip(words, times, strict=True)]
