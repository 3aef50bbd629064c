"""What `adapt` returns. Importing it does not start Numba."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from afterword.metrics.changes import WordChange
from afterword.provenance import Provenance
from afterword.scoring.comparison import Comparison
from afterword.scoring.results import Score

if TYPE_CHECKING:
    from afterword.confidence.calibration import CalibrationFit
    from afterword.fusion.candidates import Candidates
    from afterword.fusion.weights import Weights
    from afterword.metrics.false_alarms import FalseAlarms


@dataclass(frozen=True)
class Tuning:
    utterances: int
    reference_words: int
    unadapted_errors: int
    adapted_errors: int  # flattered by tuning; only the test counts


@dataclass(frozen=True)
class Adaptation(Comparison[Score]):
    """Unadapted against adapted, on audio that was not tuned on."""

    recipe: str  # the folder
    adapted: bool  # False if nothing helped, and the recipe is the model as it was
    weights: "Weights | None"
    tuning: Tuning
    fixed: tuple[WordChange, ...]
    broken: tuple[WordChange, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    failures: tuple[str, ...]  # audio that could not be read, which was left out
    over_beam: Comparison[Score] | None = None  # against a plain beam search, unless the model is CTC
    false_alarms: "FalseAlarms | None" = None  # if there are phrases
    text_share: float | None = None  # the text's weight in its mixture with a given LM
    rescoring_weights: "Weights | None" = None  # if the recipe has a second pass
    calibration: "CalibrationFit | None" = None  # on dev; the adapted system's `confidence` is on test
    candidates: "Candidates | None" = field(default=None, repr=False, compare=False)
    provenance: Provenance = field(default=Provenance(), repr=False, compare=False)
