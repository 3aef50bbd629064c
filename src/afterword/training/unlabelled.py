"""Self-training: a teacher's transcripts, where its calibrated confidence is high."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from afterword.adapt.trial import calibration_on
from afterword.batch.keys import key_of
from afterword.confidence.calibration import FEWEST_OF_EACH
from afterword.errors import InputError
from afterword.progress import Progress
from afterword.recognizer import Recognizer
from afterword.records import Utterance
from afterword.scoring.aligner import System
from afterword.scoring.results import rate
from afterword.scoring.scorer import Scorer
from afterword.training.work import Work, transcripts_of, written


@dataclass(frozen=True)
class SelfTraining:
    """The pieces of unlabelled audio, and how the same filter does on the dev set."""

    pieces: int
    kept: int
    min_confidence: float
    dev_wer: float  # the teacher's
    dev_wer_kept: float  # on the utterances that pass; NaN if none does


def self_labelled(
    pieces: Sequence[Utterance],
    teacher: Recognizer,
    identity: object,
    dev: Sequence[Utterance],
    scorer: Scorer,
    min_confidence: float,
    work: Work,
    progress: Progress,
) -> tuple[list[Utterance], SelfTraining]:
    """Return the pieces whose words are, on average, this likely to be right."""
    engine = teacher.engine
    own, engine.calibration = engine.calibration, None
    checked = transcripts_of(teacher, dev, progress, "Calibrating the teacher on the dev set")
    fit = calibration_on(scorer, checked)
    if not (calibration := fit.calibration if fit else own):
        raise InputError(
            f"self-training needs calibrated confidences, and so {FEWEST_OF_EACH} wrong and as many right "
            "words in the dev set. Give a larger one, or a calibrated recipe as --teacher"
        )
    engine.calibration = calibration
    calibrated = (
        replace(each, hypothesis=each.hypothesis and calibration.apply(each.hypothesis)) for each in checked
    )
    passes = np.array(
        [bool(each.words) and written(each).confidence >= min_confidence for each in calibrated]
    )
    score = scorer.score(System([each.text for each in checked]))
    # Not the calibration itself, whose last digits change with the number of threads.
    fitted_on = [key_of(each, None).hex() for each in dev], scorer.texts, score.normalizer, score.unit
    found = work.transcribe(
        lambda: teacher, (identity, fitted_on), pieces, "Transcribing the unlabelled audio", progress
    )
    kept = [
        replace(piece, text=text)
        for piece, (text, confidence) in zip(pieces, found, strict=True)
        if text and confidence >= min_confidence
    ]
    errors, words, _ = score.tally
    return kept, SelfTraining(
        len(pieces), len(kept), min_confidence, score.wer, rate(errors[passes].sum(), words[passes].sum())
    )
