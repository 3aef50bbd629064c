"""`adapt`: train the LM, tune on dev, judge on test, and write the recipe."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from afterword.adapt.holdout import Split, split
from afterword.adapt.leaks import found_in
from afterword.errors import InputError, some, warn
from afterword.formats.files import PathLike, as_paths
from afterword.formats.manifest import read_manifest
from afterword.fusion.phrases import Phrases
from afterword.fusion.weights import Weights
from afterword.lm.model import NgramModel, check_order, read_corpus
from afterword.metrics.changes import WordChange, changed_words
from afterword.progress import Progress
from afterword.recipe import Recipe, check_destination
from afterword.recognizer import Recognizer, listen, load_lm, load_model, load_phrases
from afterword.records import Utterance
from afterword.scoring.aligner import System
from afterword.scoring.comparison import Comparison, compare_scores
from afterword.scoring.options import ScoringOptions
from afterword.scoring.references import References, speakers_of
from afterword.scoring.results import Score
from afterword.scoring.scorer import Scorer

if TYPE_CHECKING:
    from afterword.models.ctc import Emissions

_LEAST_EVIDENCE = 1.28  # standard errors of gain on dev; tuning finds less than this in pure noise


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
    weights: Weights | None
    tuning: Tuning
    fixed: tuple[WordChange, ...]
    broken: tuple[WordChange, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    failures: tuple[str, ...]  # audio that could not be read, which was left out


def adapt_model(
    model: PathLike,
    *,
    dev: PathLike,
    output: PathLike,
    test: PathLike | None = None,
    text: PathLike | Sequence[PathLike] = (),
    lm: NgramModel | PathLike | None = None,
    phrases: Phrases | PathLike | None = None,
    order: int = 4,
    scoring: ScoringOptions | None = None,
    columns: Sequence[str] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Adaptation:
    """Adapt a CTC model with text or an LM, and phrases. `dev` and `test` are manifests of labelled audio."""
    scoring, progress = scoring or ScoringOptions(), progress or Progress()
    texts = as_paths(text)
    if texts and lm is not None:
        raise InputError("give text to train a language model on, or a trained one, but not both")
    if Recipe.is_at(Path(model)):
        raise InputError(f"is a recipe already. Adapt its model, {Recipe.load(Path(model)).model}", model)
    if scoring.metric not in (None, "wer") or scoring.uem:
        raise InputError("adapt measures plain WER, over whole utterances")
    check_order(order)
    given = (model, dev, test, lm, phrases, *texts)
    check_destination(Path(output), [Path(path) for path in given if isinstance(path, str | os.PathLike)])

    # Everything that can be wrong with the inputs is found before the long part starts.
    name = str(Path(model).resolve()) if Path(model).is_dir() else os.fspath(model)
    recipe = Recipe(name, None if lm is None else load_lm(lm), load_phrases(phrases))
    labelled = _labelled(dev, scoring, columns)
    sets = split(labelled, None if test is None else _labelled(test, scoring, columns), Path(dev))
    if not (texts or recipe.lm or recipe.phrases or any(utterance.phrases for utterance in sets.dev)):
        raise InputError("there is nothing to adapt with. Give text, a language model or phrases")
    if not scoring.keywords and all(utterance.keywords is None for utterance in sets.test):
        scoring = replace(scoring, keywords=[phrase.text for phrase in recipe.phrases])
        sets.test[:] = [replace(utterance, keywords=utterance.phrases) for utterance in sets.test]
    scoring = replace(
        scoring, language=scoring.language_of(each.language for each in (*sets.dev, *sets.test))
    )
    for utterances, chosen, path in (
        (sets.dev, replace(scoring, by=()), dev),
        (sets.test, scoring, test or dev),
    ):
        Scorer(References.of_utterances(utterances, chosen, Path(path)), chosen)
    if texts:
        progress.begin("Training the language model")
        recipe = replace(recipe, lm=_train(texts, order, sets))
    for warning in sets.warnings:
        warn(warning)
    progress.begin("Loading the model")
    job = _Job(Recognizer(load_model(name, device), recipe), scoring, progress, sets.notes)

    tuning, helps = job.tune(sets.dev, Path(dev))
    comparison, fixed, broken = job.judge(sets.test, Path(test or dev), helps)
    keep = helps and comparison.verdict != "worse"
    if keep:
        tuned = job.recognizer.decoder
        note = "This recipe holds its text's words and is as confidential as that text."
        recipe = replace(recipe, weights=tuned.weights, pruning=tuned.pruning, note=note)
    else:
        why = "Adapting made the test set worse" if helps else "Nothing helped on the dev set"
        recipe = Recipe(name, note=f"{why}, so the recipe is the unadapted model.")
        if not helps:
            job.notes.append("No adapted system was tested: both rows show the model as it was.")
    recipe.save(Path(output))
    return Adaptation(
        comparison.systems,
        comparison.pairs,
        recipe=os.fspath(output),
        adapted=keep,
        weights=recipe.weights if keep else None,
        tuning=tuning,
        fixed=tuple(fixed),
        broken=tuple(broken),
        notes=(*job.notes, recipe.note),
        warnings=tuple(sets.warnings),
        failures=tuple(job.failures),
    )


def _labelled(path: PathLike, scoring: ScoringOptions, columns: Sequence[str] | None) -> list[Utterance]:
    utterances = read_manifest(Path(path), ("audio", "text"), columns)
    if not any(utterance.audio and os.path.exists(utterance.audio) for utterance in utterances):
        cause = f"none of its audio exists, such as {utterances[0].audio}. Paths are relative to the manifest"
        raise InputError(cause, path)
    speakers = speakers_of(
        [u.id for u in utterances], [u.speaker for u in utterances], scoring.speaker_pattern
    )
    return [replace(each, speaker=speaker) for each, speaker in zip(utterances, speakers, strict=True)]


def _train(texts: Sequence[Path], order: int, sets: Split) -> NgramModel:
    corpus = read_corpus(texts)
    found = iter(found_in(corpus, [utterance.text or "" for utterance in (*sets.test, *sets.dev)]))
    for name, utterances, harm in (
        ("test", sets.test, "the measured gain is too high"),
        ("dev", sets.dev, "tuning trusts the text too much"),
    ):
        if leaked := [utterance.id for utterance in utterances if next(found)]:
            sets.warnings.append(
                f"The text holds {name} sentences, in {len(leaked):,} of {len(utterances):,} utterances "
                f"({some(leaked, 3)}). Unless people really repeat them, {harm}: take them out of the text."
            )
    return NgramModel.from_corpus(corpus, order)


class _Job:
    def __init__(self, recognizer: Recognizer, scoring: ScoringOptions, progress: Progress, notes: list[str]):
        self.recognizer, self._scoring, self._progress = recognizer, scoring, progress
        self.notes = list(notes)
        self.failures: list[str] = []

    def tune(self, dev: Sequence[Utterance], path: Path) -> tuple[Tuning, bool]:
        """Give the recognizer tuned weights. Return what they did on dev, and whether that is a real gain."""
        recognizer, scoring = self.recognizer, replace(self._scoring, by=(), ladder=False)
        heard = list(self._hear(dev, "Listening to the dev set", path))
        dev, frames = [utterance for utterance, _ in heard], [frames for _, frames in heard]
        self._progress.begin("Tuning the weights")
        lists = [utterance.phrases for utterance in dev]
        scorer = Scorer(References.of_utterances(dev, scoring, path), scoring)
        recognizer.decoder = recognizer.decoder.tune(
            frames, scorer.texts, lists, normalizer=scorer.tokenizer.normalizer, unit=scorer.tokenizer.unit
        )
        before = scorer.score(System([each.text for each in recognizer.greedy.decode_batch(frames)]))
        after = scorer.score(System([each.text for each in recognizer.decoder.decode_batch(frames, lists)]))
        if after.keywords and not after.keywords.reference_words and recognizer.recipe.phrases:
            self.notes.append(
                "No listed phrase is spoken in the dev set, so it could not show what they gain."
            )
        if recognizer.decoder.weights.bias == 0:
            self.notes.append("The phrases did more harm than good on the dev set, so they are switched off.")
        gains = before.tally.errors - after.tally.errors
        # One long recording is many chances to err, so the noise is at most that of the words that changed.
        changed = changed_words(before.aligned or (), after.aligned or ())
        noise = math.sqrt(min((gains**2).sum(), sum(change.times for side in changed for change in side)))
        tuning = Tuning(len(dev), before.reference_words, before.errors, after.errors)
        return tuning, bool(gains.sum() > _LEAST_EVIDENCE * noise)

    def judge(
        self, test: Sequence[Utterance], path: Path, adapted: bool
    ) -> tuple[Comparison[Score], list[WordChange], list[WordChange]]:
        """Compare the model as it was with the recipe. Return that, the words fixed and the words broken."""
        greedy, decoder = self.recognizer.greedy, self.recognizer.decoder
        heard, old, new = [], [], []
        for utterance, frames in self._hear(test, "Listening to the test set", path):
            heard.append(utterance)
            old.append(greedy.decode(frames).text)
            new.append(decoder.decode(frames, utterance.phrases).text if adapted else old[-1])
        scorer = Scorer(References.of_utterances(heard, self._scoring, path), self._scoring)
        before, after = scorer.score(System(old, "unadapted")), scorer.score(System(new, "adapted"))
        changes = changed_words(before.aligned or (), after.aligned or ())
        return compare_scores([before, after], self._scoring.gain), *changes

    def _hear(
        self, utterances: Sequence[Utterance], task: str, path: Path
    ) -> Iterator[tuple[Utterance, "Emissions"]]:
        held, any_heard = [], False
        for chunk in listen(self.recognizer.model, utterances, task, self._progress):
            if chunk.frames is None:
                self.failures.append(str(chunk.error))
                warn(f"{chunk.error}. It is left out.")
            else:
                held.append(chunk.frames)
                if chunk.final:
                    any_heard = True
                    yield chunk.utterance, np.concatenate(held)
            if chunk.final:
                held = []
        if not any_heard:
            raise InputError("none of the audio needed from it could be read", path)
