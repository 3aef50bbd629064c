"""Choosing among checkpoints: the best on the dev set of those that forget no more than they may."""

from collections.abc import Callable
from dataclasses import astuple, dataclass, field, replace
from typing import Any, NamedTuple, Self

from afterword.training.results import Check
from afterword.training.weights import Snapshot, TrainedWeights

_STRENGTHS = (0.75, 0.5, 0.25)


class Measures(NamedTuple):
    dev: float
    general: float | None
    general_texts: list[str]


@dataclass
class Selection:
    max_forgetting: float
    must_change: bool  # the starting model is of no use, as with a new head
    checks: list[Check] = field(default_factory=list)
    texts: list[list[str]] = field(default_factory=list)  # of the general set, at each check
    # Of the first check, the leader and the best:
    snapshots: dict[int, Snapshot] = field(default_factory=dict)

    @property
    def best(self) -> int:
        return self._lowest([i for i, check in enumerate(self.checks) if check.allowed])

    @property
    def leader(self) -> int:
        """The best if forgetting did not count."""
        return self._lowest([i for i, check in enumerate(self.checks) if check.strength == 1])

    def add(
        self, step: int, strength: float, loss: float | None, measures: Measures, weights: TrainedWeights
    ) -> Check:
        start = self.checks[0].general if self.checks else None
        allowed = (
            start is None
            or measures.general is None
            or self.must_change
            or not measures.general > start * (1 + self.max_forgetting) + 1e-12
        )
        self.checks.append(check := Check(step, strength, loss, measures.dev, measures.general, allowed))
        self.texts.append(measures.general_texts)
        self.snapshots = {i: self.snapshots.get(i) or weights.snapshot() for i in (0, self.leader, self.best)}
        return check

    def scale_back(self, weights: TrainedWeights, check: Callable[[int, float], Check]) -> None:
        """Where the leader forgets too much, part of its change often keeps most of its gain."""
        start, end, leader = self.snapshots[0], self.snapshots[self.leader], self.checks[self.leader]
        for strength in _STRENGTHS:
            if self.checks[self.best].dev <= leader.dev:
                break
            tried = (each for each in self.checks if each.strength == strength)
            weights.restore({name: start[name].lerp(end[name], strength) for name in end})
            if (result := next(tried, None) or check(leader.step, strength)).allowed:
                break
            if result.dev >= self.checks[self.best].dev:
                break

    def _lowest(self, places: list[int]) -> int:
        """Of equals the start wins, since nothing was gained, and otherwise the latest."""
        places = places[1:] or places if self.must_change else places
        return min(places, key=lambda i: (self.checks[i].dev, i > 0, -i))

    def state(self) -> dict[str, Any]:
        return vars(self) | {"checks": list(map(astuple, self.checks))}

    @classmethod
    def of(cls, state: dict[str, Any]) -> Self:
        return replace(cls(**state), checks=[Check(*each) for each in state["checks"]])
