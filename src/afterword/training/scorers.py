"""How each of fine-tuning's measured sets is scored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from afterword.formats.files import PathLike
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.training.sets import Sets


class Scorers(NamedTuple):
    dev: Scorer
    test: Scorer
    general: Scorer | None

    @classmethod
    def of(
        cls, sets: Sets, given: ScoringOptions, dev: PathLike, test: PathLike, general: PathLike | None
    ) -> Self:
        """The paths are those that each set came from. Only the test set is broken down."""
        scoring = replace(given, language=given.language_of(u.language for u in (*sets.dev, *sets.test)))
        watching = replace(scoring, by=(), ladder=False)
        language = given.language_of(each.language for each in sets.general) or scoring.language
        return cls(
            Scorer.of_utterances(sets.dev, watching, dev),
            Scorer.of_utterances(sets.test, scoring, test),
            Scorer.of_utterances(sets.general, replace(watching, language=language), general)
            if general
            else None,
        )


def compared(scorer: Scorer, before: Sequence[str], after: Sequence[str]) -> Comparison[Score]:
    systems = System(before, "starting model"), System(after, "fine-tuned")
    return compare_scores(list(map(scorer.score, systems)), scorer.options.gain)
