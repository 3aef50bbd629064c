"""What training returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from afterword.metrics.changes import WordChange
from afterword.provenance import Provenance
from afterword.scoring.comparison import Comparison
from afterword.scoring.results import Score
from afterword.stats.interval import Interval
from afterword.stats.paired import Verdict

if TYPE_CHECKING:
    from afterword.training.unlabelled import SelfTraining


@dataclass(frozen=True)
class Check:
    """The model at one step. `dev` and `general` are error rates, or for pretraining losses."""

    step: int
    strength: float  # under 1, the change was scaled back by this to limit forgetting
    loss: float | None  # in training, since the check before
    dev: float
    general: float | None
    allowed: bool  # it forgets no more than it may

    def shown(self, objective: str) -> list[str]:
        """The dev set's figure, and any general set's."""
        form = ".3f" if objective == "contrastive" else ".2%"
        return [format(value, form) for value in (self.dev, self.general) if value is not None]

    def described(self, objective: str) -> str:
        sets = zip(("dev", "general"), self.shown(objective), strict=False)
        return ", ".join(map(" ".join, sets)) + ("" if self.allowed else " (forgets too much)")


@dataclass(frozen=True)
class Run:
    objective: str
    examples: int
    epochs: int
    steps: int
    learning_rate: float
    trained_weights: int
    max_forgetting: float
    hardware: str
    resumed_at: int  # the step, or 0
    checks: tuple[Check, ...]  # the first is the starting model
    best: Check

    def notes(self) -> list[str]:
        """Why the starting model was kept, if it was."""
        if self.best.step:
            return []
        forgot = any(each.dev < self.best.dev for each in self.checks)
        why = (
            "Every gain on the dev set cost too much on the general set"
            if forgot
            else "Nothing helped on the dev set"
        )
        return [f"{why}, so the folder holds the model as it was."]


@dataclass(frozen=True)
class Finetuning(Comparison[Score]):
    """The starting model against the written one, on audio that was neither trained nor chosen on."""

    model: str  # the folder
    finetuned: bool  # False if nothing helped, and the folder holds the model as it was
    training: Run
    general: Comparison[Score] | None  # the same on the general set, which the choice did see
    self_training: "SelfTraining | None"
    synthetic: int  # how many of the examples
    fixed: tuple[WordChange, ...]
    broken: tuple[WordChange, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    failures: tuple[str, ...]  # audio that could not be read, which was left out
    provenance: Provenance = field(default=Provenance(), repr=False, compare=False)


@dataclass(frozen=True)
class Pretraining:
    """The contrastive loss, in nats a masked frame, on audio that was neither trained nor chosen on."""

    model: str
    finetuned: bool
    training: Run
    before: float
    after: float
    difference: float
    interval: Interval
    p_value: float
    verdict: Verdict
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    failures: tuple[str, ...]
