"""Tuning a recognizer on one set of audio, and judging it on another."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from afterword.adapt.results import Tuning
from afterword.adapt.spool import Spool
from afterword.confidence.calibration import CalibrationFit, spans_of
from afterword.confidence.job import fit_on
from afterword.errors import InputError, warn
from afterword.formats.scored.entries import Entry
from afterword.fusion.candidates import Candidates
from afterword.fusion.phrase_forms import texts_of
from afterword.metrics.changes import WordChange, changed_words
from afterword.metrics.counts import ErrorCounter
from afterword.metrics.false_alarms import FalseAlarms, Listed, false_alarms
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.recognizer import Recognizer
from afterword.records import Transcript, Utterance
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer
from afterword.search.joining import NOTHING
from afterword.search.risk import clearly_fewer

_LEAST_EVIDENCE = 1.28  # standard errors of gain on dev; tuning finds less than this in pure noise


class Judgement(NamedTuple):
    comparison: Comparison[Score]  # greedy decoding against the recipe
    over_beam: Comparison[Score] | None
    fixed: list[WordChange]
    broken: list[WordChange]
    false_alarms: FalseAlarms | None


class Trial:
    def __init__(self, recognizer: Recognizer, scoring: ScoringOptions, progress: Progress, notes: list[str]):
        self.recognizer, self._scoring, self._progress = recognizer, scoring, progress
        self.notes = list(notes)
        self.failures: list[str] = []
        self.candidates: Candidates | None = None
        self.calibrations: dict[bool, CalibrationFit | None] = {}  # by whether the recognizer is adapted

    def tune(self, dev: Sequence[Utterance], path: Path) -> tuple[Tuning, bool]:
        """Give the recognizer tuned weights. Return what they did on dev, and whether that is a real gain."""
        engine, recipe = self.recognizer.engine, self.recognizer.recipe
        scoring = replace(self._scoring, by=(), ladder=False)
        with closing(Spool()) as chunks:
            dev = self._hear(dev, chunks, "Listening to the dev set", path)
            self._progress.begin("Tuning the weights")
            scorer = Scorer.of_utterances(dev, scoring, path)
            weighed = engine.tune(chunks, scorer.texts, scorer.tokenizer).ranked(engine.decoder.weights)
            ids = [each.id for each in dev]
            self.candidates = Candidates(ids, scorer.texts, weighed, engine.decoder.weights, "the dev set")
            greedy, default, searched = engine.baselines(chunks)
            adapted = (
                self._with_second_pass(chunks, scorer)
                if engine.rescorer
                else list(engine.transcripts(chunks))
            )
        unadapted, after = (scorer.score(System(texts)) for texts in (greedy, _texts(adapted)))
        # What a recipe must improve on.
        before = scorer.score(System(_texts(default))) if searched else unadapted
        for is_adapted, transcripts in ((False, default), (True, adapted)):
            self.calibrations[is_adapted] = calibration_on(scorer, transcripts)
        weights = engine.decoder.weights
        if recipe.source_lm and not weights.source_lm:
            why = "it gained nothing on the dev set" if searched else "a CTC model has no prior to remove"
            self.notes.append(f"The source text is not used: {why}.")
        if after.keywords and not after.keywords.reference_words and recipe.phrases:
            self.notes.append(
                "No listed phrase is spoken in the dev set, so it could not show what they gain."
            )
        if weights.bias == 0:
            self.notes.append("The phrases did more harm than good on the dev set, so they are switched off.")
        gains = before.tally.errors - after.tally.errors
        # One long recording is many chances to err, so the noise is at most that of the words that changed.
        changed = word_changes(before, after)
        noise = math.sqrt(min((gains**2).sum(), sum(change.times for side in changed for change in side)))
        tuning = Tuning(len(dev), before.reference_words, unadapted.errors, after.errors)
        return tuning, bool(gains.sum() > _LEAST_EVIDENCE * noise)

    def _with_second_pass(self, chunks: Spool, scorer: Scorer) -> list[Transcript]:
        """Tune the second pass, and drop it unless it clearly saves errors: it takes time on every use."""
        engine = self.recognizer.engine
        self._progress.begin("Tuning the second pass")
        errors = ErrorCounter(scorer.texts, scorer.tokenizer)
        rescored, rescorer = engine.tune_second_pass(chunks, errors), engine.rescorer
        engine.rescorer = None
        first = list(engine.transcripts(chunks))
        if clearly_fewer(*(np.array(errors.of(list(enumerate(_texts(each))))) for each in (rescored, first))):
            engine.rescorer = rescorer
            return rescored
        self.notes.append("The second pass gained nothing clear on the dev set, so it is left out.")
        return first

    def judge(self, test: Sequence[Utterance], path: Path, adapted: bool) -> Judgement:
        engine = self.recognizer.engine
        with closing(Spool()) as chunks:
            heard = self._hear(test, chunks, "Listening to the test set", path)
            self._progress.begin("Decoding the test set")
            greedy, default, searched = engine.baselines(chunks)
            found = list(engine.transcripts(chunks)) if adapted else default
        if fit := self.calibrations[adapted]:
            found = [
                replace(each, hypothesis=each.hypothesis and fit.calibration.apply(each.hypothesis))
                for each in found
            ]
        new, beam = _texts(found), _texts(default) if searched else None
        scorer = Scorer.of_utterances(heard, self._scoring, path)
        gain = self._scoring.gain
        before, after = scorer.score(System(greedy, "unadapted")), scorer.score(_system(found, "adapted"))
        over_beam = compare_scores([scorer.score(System(beam, "beam search")), after], gain) if beam else None
        changes = word_changes(before, after)
        alarms = self._false_alarms(heard, scorer, greedy, new)
        if alarms and not alarms.utterances:
            self.notes.append(
                "Every test utterance holds a listed phrase. To see false alarms, add some that do not."
            )
        return Judgement(compare_scores([before, after], gain), over_beam, *changes, alarms)

    def _false_alarms(
        self, utterances: Sequence[Utterance], scorer: Scorer, before: list[str], after: list[str]
    ) -> FalseAlarms | None:
        shared, tokenizer = texts_of(self.recognizer.recipe.phrases), scorer.tokenizer
        if not (listed := Listed(tokenizer, shared, [each.phrases for each in utterances])):
            return None
        written = (tokenizer.for_hypotheses.lines(texts).split("\n") for texts in (before, after))
        return false_alarms(
            listed, [each.id for each in utterances], tokenizer.lines(scorer.texts).split("\n"), *written
        )

    def tuned_recipe(self) -> Recipe:
        """Return the recipe with its tuned settings, and without what they do not use."""
        recipe, engine = self.recognizer.recipe, self.recognizer.engine
        weights = engine.decoder.weights
        if engine.language:
            self.notes.append(
                f"Detecting the language cost errors, so the recipe sets it to {engine.language}."
            )
        return replace(
            recipe,
            weights=weights,
            pruning=engine.decoder.pruning,
            note="This recipe holds its text's words and is as confidential as that text.",
            source_lm=recipe.source_lm if weights.source_lm else None,
            neural_lm=recipe.neural_lm if weights.neural_lm else None,
            language=recipe.language or engine.language,
            rescoring=engine.rescorer.used_stage if engine.rescorer else None,
        )

    def _hear(self, utterances: Sequence[Utterance], chunks: Spool, task: str, path: Path) -> list[Utterance]:
        """Fill `chunks` with the model's output. Return the utterances that could be read."""
        heard = []
        for chunk in self.recognizer.listen(utterances, task, self._progress):
            if chunk.error:
                chunks.drop_unfinished()
                self.failures.append(chunk.error)
                warn(f"{chunk.error}. It is left out.")
                continue
            chunks.add(chunk)
            if chunk.final:
                heard.append(chunk.utterance)
        if not heard:
            raise InputError("none of the audio needed from it could be read", path)
        return heard


def calibration_on(scorer: Scorer, transcripts: Sequence[Transcript]) -> CalibrationFit | None:
    system = _system(transcripts)
    return fit_on(scorer, system, [entry.words for (entry,) in system.groups or ()])


def word_changes(before: Score, after: Score) -> tuple[list[WordChange], list[WordChange]]:
    assert before.aligned and after.aligned
    return changed_words(before.aligned, after.aligned)


def _texts(transcripts: Sequence[Transcript]) -> list[str]:
    return [each.text for each in transcripts]


def _system(transcripts: Sequence[Transcript], name: str | None = None) -> System:
    """With their words, so that the confidences are scored too."""
    found = (each.hypothesis or NOTHING for each in transcripts)
    entries = (
        Entry("", best.text, words=spans_of(best), columns={"calibrated": best.calibrated}) for best in found
    )
    return System(_texts(transcripts), name, list(zip(entries)))
