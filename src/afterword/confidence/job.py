"""`calibrate`: fit a calibration on labelled transcripts of any format, and apply it to others."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from afterword.confidence.calibration import (
    FEWEST_OF_EACH,
    Calibration,
    CalibrationFit,
    calibrated,
    fit_calibration,
    has_enough,
)
from afterword.confidence.estimators import METHODS
from afterword.confidence.features import features_of
from afterword.errors import InputError, some
from afterword.formats.files import PathLike, check_output, files_in, plain_suffix, read_text
from afterword.formats.nbest import hypothesis_of
from afterword.formats.scored.entries import Layout, Transcripts
from afterword.formats.scored.joining import Group, join
from afterword.formats.scored.nist import with_confidences
from afterword.formats.scored.reading import read_sides, read_systems
from afterword.formats.scored.rewriting import UNSCORED, utterance_of, utterances_in
from afterword.formats.transcripts import save_transcripts, write_lines
from afterword.garbage import seldom_collected
from afterword.records import MAX_PROBABILITY, Span, Transcript
from afterword.scoring.aligner import System
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import References, texts_of
from afterword.scoring.scorer import Scorer
from afterword.text.scripts import join_words

if TYPE_CHECKING:
    from afterword.lm.model import NgramModel


@seldom_collected()
def calibrate(
    reference: PathLike,
    hypothesis: PathLike,
    output: PathLike | None = None,
    *,
    method: str | None = None,
    lm: "NgramModel | PathLike | None" = None,
    columns: Sequence[str] | None = None,
    hyp_columns: Sequence[str] | None = None,
    scoring: ScoringOptions | None = None,
) -> CalibrationFit:
    """Fit each method, or only `method`, and keep the one that cross-validates best."""
    if method is not None and method not in METHODS:
        raise InputError(f"there is no method {method!r}. Use one of: {', '.join(METHODS)}")
    scoring, model = scoring or ScoringOptions(), _load(lm)
    if output:
        _check_output(output, reference, hypothesis, scoring.normalizer, model and model.path)
    ours, (theirs,) = read_sides(Path(reference), [Path(hypothesis)], columns, hyp_columns)
    words = _words_of(utterances_in(theirs), theirs)
    ids, groups, (joined,) = join(ours, [theirs], scoring.whole_recordings)
    scorer = Scorer(References.of_groups(ids, groups, ours, scoring), scoring)
    system = System(texts_of(joined.groups), None, joined.groups, (), theirs.nist, theirs.path)
    fit = fit_on(scorer, system, words, method, _with_lm(words, model))
    if not fit:
        cause = f"has too few words to calibrate on. It takes {FEWEST_OF_EACH} wrong ones, and as many right"
        raise InputError(cause, hypothesis)
    if model and "lm" in fit.features:
        fit = replace(fit, calibration=replace(fit.calibration, lm=list(model.counts)))
    if output:
        fit.calibration.save(output)
    return fit


def fit_on(
    scorer: Scorer,
    system: System,
    words: Sequence[Sequence[Span]],
    method: str | None = None,
    enriched: Sequence[Sequence[Span]] | None = None,
) -> CalibrationFit | None:
    """`words` are the system's own, in the order spoken. `enriched` are the same with more evidence."""
    judged, clusters, kind = scorer.judge(system)
    if not has_enough(judged.correct):
        return None
    places = {id(word): i for i, word in enumerate(itertools.chain.from_iterable(words))}
    rows = np.array([places[id(span)] for span in judged.spans])
    features = {name: column[rows] for name, column in features_of(enriched or words).items()}
    return fit_calibration(features, judged.correct, clusters, kind, method)


@seldom_collected()
def apply_calibration(
    calibration: Calibration | PathLike,
    hypothesis: PathLike,
    output: PathLike | None = None,
    *,
    lm: "NgramModel | PathLike | None" = None,
    hyp_columns: Sequence[str] | None = None,
) -> list[Transcript]:
    """Return a file's transcripts with calibrated confidences. From CTM to CTM, nothing else changes."""
    model = _load(lm)
    if output:
        _check_output(output, calibration, hypothesis, model and model.path)
    if not isinstance(calibration, Calibration):
        calibration = Calibration.load(calibration)
    if calibration.lm and list(calibration.lm) != list(model.counts if model else ()):
        raise InputError("the calibration was fitted with a language model. Give the same one, as --lm")
    (side,) = read_systems([Path(hypothesis)], hyp_columns)
    words = _words_of(groups := utterances_in(side), side)
    enriched = _with_lm(words, model if calibration.lm else None)
    values, transcripts = iter(calibration.confidences(enriched, side.path)), []
    by_word: dict[int, float] = {}
    several = len({group[0].id for group in groups}) < len(groups)  # channels of one recording
    for group, own, spans in zip(groups, words, enriched, strict=True):
        by_word.update(
            zip(map(id, own), confidences := list(itertools.islice(values, len(own))), strict=True)
        )
        name = f"{group[0].id} {group[0].channel}" if several and group[0].channel else group[0].id
        best = hypothesis_of(join_words(entry.text.strip() for entry in group), spans, UNSCORED)
        transcripts.append(Transcript(utterance_of(name, group, side), calibrated(best, spans, confidences)))
    if output and plain_suffix(Path(output)) == ".ctm" and side.layout is Layout.WORDS:
        in_file_order = (by_word[id(word)] for entry in side.entries for word in entry.words)
        texts = map(read_text, side.files or [side.path])
        write_lines((line for text in texts for line in with_confidences(text, in_file_order)), Path(output))
    elif output:
        save_transcripts(transcripts, Path(output))
    return transcripts


def _check_output(output: PathLike, *inputs: Any) -> None:
    check_output(Path(output), files_in(inputs))


def _words_of(groups: Sequence[Group], side: Transcripts) -> list[list[Span]]:
    words = [[word for entry in group for word in entry.words] for group in groups]
    lacking = [
        entry.id
        for entry in side.entries
        if (entry.text.strip() and not entry.words) or any(word.confidence is None for word in entry.words)
    ]
    if lacking or not any(words):
        where = f", in {some(list(dict.fromkeys(lacking)), 3)}" if lacking else ""
        cause = f"lacks words' confidences{where}. Give a CTM with six columns, or JSON with 'words'"
        raise InputError(cause, side.path)
    if odd := [word for each in words for word in each if not 0 <= (word.confidence or 0) <= MAX_PROBABILITY]:
        raise InputError(
            f"has the confidence {odd[0].confidence:g}. Give probabilities, from 0 to 1", side.path
        )
    return words


def _load(lm: "NgramModel | PathLike | None") -> "NgramModel | None":
    if lm is None:
        return None
    from afterword.lm.model import load_lm  # which starts Numba

    return load_lm(lm)


def _with_lm(words: Sequence[Sequence[Span]], lm: "NgramModel | None") -> Sequence[Sequence[Span]]:
    if lm is None:
        return words
    from afterword.fusion.texts import TextScorer

    scorer = TextScorer.of(lm)
    return [
        [
            word._replace(evidence=word.evidence._replace(lm=score))
            for word, score in zip(each, scorer.word_scores([word.text for word in each]), strict=True)
        ]
        for each in words
    ]
