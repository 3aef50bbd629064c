"""The vote in each slot."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from afterword.combining.ballots import Ballot, Writing
from afterword.combining.network import Slot, line_up

# A vote counts 1 at this confidence. So does one without a confidence, and one for no word.
_USUAL_CONFIDENCE, _CONFIDENCE_WEIGHT = 0.7, 0.7
_DOUBT = 50  # slots of average disagreement, so that a few words do not rank the systems


class Winner(NamedTuple):
    place: int  # of its slot
    unit: str  # empty for no word
    votes: Sequence[tuple[int, int]]  # as in the slot
    share: float


class Poll(NamedTuple):
    """One utterance. Systems that lack it abstain."""

    systems: Sequence[int]
    ballots: Sequence[Ballot]
    slots: Sequence[Slot]

    @classmethod
    def of(cls, ballots: Sequence[Ballot | None]) -> "Poll":
        cast = {system: ballot for system, ballot in enumerate(ballots) if ballot is not None}
        return cls(list(cast), list(cast.values()), line_up([ballot.units for ballot in cast.values()]))

    def winners(self, weights: Sequence[float]) -> Iterator[Winner]:
        """Yield each slot's winner. Of equals the earlier system's wins."""
        own, everyone = [weights[system] for system in self.systems], range(len(self.systems))
        for place, slot in enumerate(self.slots):
            if len(slot.votes) == 1 and slot.filled == len(own):
                yield Winner(place, *next(iter(slot.votes.items())), 1.0)
                continue
            chosen = {
                k: (word, self.ballots[k].writings[j]) for word, each in slot.votes.items() for k, j in each
            }
            tally: dict[str, float] = {}
            for k in everyone:
                word, writing = chosen.get(k, ("", None))
                tally[word] = tally.get(word, 0.0) + own[k] * _strength(writing)
            best = max(tally, key=lambda word: round(tally[word], 9))
            yield Winner(place, best, slot.votes.get(best, ()), tally[best] / (sum(tally.values()) or 1))


def estimate_weights(polls: Sequence[Poll], systems: int) -> list[float]:
    """Weigh each system by the log-odds that it agrees with an even vote. Two cannot outvote each other."""
    differing, cast = np.zeros((2, systems))
    for poll in (each for each in polls if len(each.systems) > 2):
        agreeing = [0] * len(poll.systems)
        unanimous = 0
        for place, unit, votes, _ in poll.winners([1.0] * systems):
            if len(votes) == len(agreeing):
                unanimous += 1
                continue
            voters = {k for each in ([votes] if unit else poll.slots[place].votes.values()) for k, _ in each}
            for k in voters if unit else set(range(len(agreeing))) - voters:
                agreeing[k] += 1
        differing[list(poll.systems)] += len(poll.slots) - unanimous - np.array(agreeing)
        cast[list(poll.systems)] += len(poll.slots)
    usual = (differing.sum() + 1) / (cast.sum() + 2)
    rates = ((differing + _DOUBT * usual) / (cast + _DOUBT)).clip(0.01, 0.49)
    odds = np.log((1 - rates) / rates)
    weights: list[float] = (odds / odds.mean()).round(3).tolist()
    return weights


def _strength(writing: Writing | None) -> float:
    stated = [span.confidence for span in writing.spans if span.confidence is not None] if writing else []
    return 1 + _CONFIDENCE_WEIGHT * (min(stated) - _USUAL_CONFIDENCE) if stated else 1.0
