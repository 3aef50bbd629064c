"""The stages of fine-tuning that need a model."""

import functools
import gc
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from afterword.batch.keys import fingerprint, key_of
from afterword.errors import InputError, counted, some
from afterword.formats.files import PathLike
from afterword.models.ctc import CTCModel
from afterword.models.devices import choose_device
from afterword.models.families import Model, load_model, load_trainable
from afterword.models.hub import revision
from afterword.models.whisper import WhisperModel
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.recognizer import Recognizer
from afterword.records import Utterance
from afterword.scoring.aligner import System
from afterword.scoring.scorer import Scorer
from afterword.settings import Settings
from afterword.text.normalizers import is_english
from afterword.training import heads
from afterword.training.clips import Audit, read_clips
from afterword.training.examples import Example, examples_of
from afterword.training.folder import save_model
from afterword.training.learners.base import Learner
from afterword.training.learners.families import learner_for
from afterword.training.loop import Trainer, accelerator_for, seeded
from afterword.training.objectives import ExpectedErrors, Likelihood
from afterword.training.options import TrainingOptions
from afterword.training.results import Run
from afterword.training.scorers import Scorers
from afterword.training.selection import Measures
from afterword.training.sets import Sets, is_synthetic
from afterword.training.spelling import Speller
from afterword.training.spoken import spoken
from afterword.training.unlabelled import SelfTraining, self_labelled
from afterword.training.weights import TrainedWeights
from afterword.training.work import Work, transcripts_of


class Session:
    def __init__(
        self,
        name: str,
        sets: Sets,
        options: TrainingOptions,
        language: str | None,
        device: str,
        work: Work,
        progress: Progress,
    ) -> None:
        self._name, self._sets, self._options, self._language = name, sets, options, language
        self._device, self._work, self._progress = device, work, progress
        choose_device(device)
        self._is_headless = heads.lacks_head(name)
        self._identity = name, revision(name), language, device
        self._encoder_is_frozen, self._trained = False, ""

    def check_audio(self, audit: Audit) -> None:
        sets = self._sets
        self._progress.begin("Checking the audio")
        sets.dev, sets.test = audit.readable(sets.dev, "dev set"), audit.readable(sets.test, "test set")
        sets.general = audit.readable(sets.general, "general set")
        sets.train = audit.short(sets.train, "training set", sets.warn)

    def add_speech(self, sentences: list[str], voices: list[str], audit: Audit) -> int:
        """Return how many of the training utterances are now synthetic."""
        sets = self._sets
        repeated = sets.repeated([*sentences, *(each.text or "" for each in sets.train)])
        new = [text for text, is_held in zip(sentences, repeated, strict=False) if not is_held]
        again = repeated[len(sentences) :]
        kept = [
            each
            for each, is_held in zip(sets.train, again, strict=True)
            if not (is_held and is_synthetic(each))
        ]
        if left := len(sentences) - len(new) + len(sets.train) - len(kept):
            sets.warn(
                f"Left out {counted(left, 'synthetic utterance')} that would say a dev or test sentence."
            )
        if real := [each.id for each in itertools.compress(sets.train, again) if not is_synthetic(each)]:
            sets.warn(
                f"Dev or test sentences are also spoken in {counted(len(real), 'training utterance')} "
                f"({some(real, 3)}). Unless people really repeat them, the measured gain is too high."
            )
        said = spoken(new, voices, self._work, self._progress) if new else []
        sets.train = kept + audit.short(said, "synthetic speech", sets.warn)
        return sum(map(is_synthetic, sets.train))

    def add_transcribed(
        self, pieces: list[Utterance], teacher: PathLike | None, dev: Scorer, min_confidence: float
    ) -> SelfTraining:
        if self._is_headless and not teacher:
            raise InputError(
                "cannot transcribe the unlabelled audio, having no head. Give --teacher", self._name
            )
        self._progress.begin("Loading the teacher")
        settings = Settings(teacher or self._name, language=self._language, device=self._device)
        recognizer = Recognizer.of(settings, recipe := settings.recipe())
        if (
            isinstance(recognizer.model, WhisperModel)
            and recipe.model == self._name
            and not self._options.encoder
        ):
            self._work.keep_frames(recognizer.model, self._identity)
        identity, sets = fingerprint(settings, recipe), self._sets
        kept, result = self_labelled(
            sets.apart(pieces, sets.train),
            recognizer,
            identity,
            sets.dev,
            dev,
            min_confidence,
            self._work,
            self._progress,
        )
        if not (kept or sets.train):
            raise InputError(f"no transcript has a confidence of {min_confidence}. Lower --min-confidence")
        sets.train += kept
        return result

    def train(
        self, scorers: Scorers, new_head: bool, as_written: bool, output: Path
    ) -> tuple[Run, tuple[list[str], list[str]]]:
        """Write the model. Also return the general set's transcripts, before and after."""
        options, sets, progress = self._options, self._sets, self._progress
        new_head = new_head or self._is_headless
        progress.begin("Loading the model")
        gc.collect()  # any teacher
        start = self._with_new_head(scorers.dev.options.language) if new_head else self._name
        learner, accelerator = self._learner(start)
        recognizer, speller = self._recognizer(learner.model), Speller(learner.model)
        recognizer.check_languages([*sets.dev, *sets.test, *sets.general])
        examples = self._examples(recognizer, speller, as_written or new_head)
        with seeded(options.seed):
            weights = TrainedWeights(learner.model.network, options, learner.trains_encoder, new_head)
        losses = Likelihood(learner, examples)
        if options.objective == "mwer":
            losses = ExpectedErrors(learner, examples, speller, scorers.dev.tokenizer, options.nbest)
        measure = functools.partial(self._measure, learner, recognizer, scorers)
        checkpoint = self._checkpoint(start, examples, scorers.dev)
        trainer = Trainer(weights, losses, measure, len(examples), options, accelerator, checkpoint, progress)
        run = trainer.run()
        if losses.unfit:
            sets.warn(
                f"Not trained on, as the text is too long for the audio: {some(sorted(losses.unfit), 3)}."
            )
        progress.begin("Writing the model")
        save_model(weights.merged(), start, self._name, run, output)
        self._trained = checkpoint.name
        texts = trainer.selection.texts
        before = self._transcribe(self._name, sets.general, "general set") if new_head else texts[0]
        return run, (before, texts[trainer.selection.best])

    def transcribe_test_set(self, output: Path, changed: bool) -> tuple[list[str], list[str]]:
        """Each model is loaded as `transcribe` would load it."""
        before = self._transcribe(self._name, self._sets.test, "test set")
        return before, self._transcribe(str(output), self._sets.test, "test set") if changed else before

    def _learner(self, start: str) -> tuple[Learner[Any], Any]:
        """Also return its accelerator."""
        with seeded(self._options.seed):
            model = load_trainable(start, self._device)
        learner, accelerator = learner_for(model, self._options.encoder), accelerator_for(model.device)
        self._encoder_is_frozen = not learner.trains_encoder
        if self._encoder_is_frozen and not isinstance(model, CTCModel):
            self._work.keep_frames(model, self._identity, accelerator.autocast)
        return learner, accelerator

    def _measure(self, learner: Learner[Any], recognizer: Recognizer, scorers: Scorers) -> Measures:
        sets = self._sets
        learner.refresh()
        found = [each.text for each in transcripts_of(recognizer, [*sets.dev, *sets.general], self._progress)]
        dev, general = found[: len(sets.dev)], found[len(sets.dev) :]
        general_wer = scorers.general.score(System(general)).wer if scorers.general else None
        return Measures(scorers.dev.score(System(dev)).wer, general_wer, general)

    def _checkpoint(self, start: str, examples: Sequence[Example], dev: Scorer) -> Path:
        sets = self._sets
        trained = [(key_of(each.utterance, None).hex(), each.tokens, each.language) for each in examples]
        watched = [(key_of(each, None).hex(), each.text) for each in (*sets.dev, *sets.general)]
        counting = dev.tokenizer.normalizer.name, dev.tokenizer.unit, dev.texts, len(sets.dev)
        return self._work.path("checkpoint", self._identity, start, self._options, trained, watched, counting)

    def _transcribe(self, name: str, utterances: Sequence[Utterance], kind: str) -> list[str]:
        is_start = name == self._name
        if is_start and self._is_headless:
            return [""] * len(utterances)

        def load() -> Recognizer:
            gc.collect()  # the model before this one
            model = load_model(name, self._device)
            if self._encoder_is_frozen and not isinstance(model, CTCModel):
                self._work.keep_frames(model, self._identity)
            return self._recognizer(model)

        task = f"Transcribing the {kind} with the {'starting' if is_start else 'fine-tuned'} model"
        identity = self._identity if is_start else self._trained
        return [each.text for each in self._work.transcribe(load, identity, utterances, task, self._progress)]

    def _recognizer(self, model: Model, beam: int | None = None) -> Recognizer:
        return Recognizer(model, Recipe(model.name), self._language, beam)

    def _with_new_head(self, language: str | None) -> str:
        if self._options.objective == "mwer":
            raise InputError(
                "a new head has no hypotheses to rank. Train it with --objective likelihood first"
            )
        if self._is_headless:
            self._sets.notes.append(
                "The starting model has no head, so it writes nothing. A new one was trained."
            )
        texts = [each.text or "" for each in self._sets.train]
        mostly_ascii = 2 * sum(map(str.isascii, texts)) > len(texts)
        alphabet = heads.alphabet_of(texts, is_english(language) if language else mostly_ascii)
        if not (folder := self._work.path("start", self._identity, alphabet, self._options.seed)).exists():
            with seeded(self._options.seed):
                heads.write_with_head(self._name, alphabet, folder)
        return str(folder)

    def _examples(self, recognizer: Recognizer, speller: Speller, as_written: bool) -> list[Example]:
        sets, greedy = self._sets, functools.cache(lambda: self._recognizer(recognizer.model, 1))

        def transcribe(utterances: Sequence[Utterance]) -> list[str]:
            task, identity = "Taking capitals and punctuation from the model", (self._identity, "greedy")
            return [
                each.text
                for each in self._work.transcribe(greedy, identity, utterances, task, self._progress)
            ]

        languages = self._languages(recognizer)
        examples, warnings = examples_of(sets.train, languages, speller, None if as_written else transcribe)
        if not examples:
            raise InputError(" ".join(["no utterance is left to train on.", *sets.warnings[-1:], *warnings]))
        for warning in warnings:
            sets.warn(warning)
        return examples

    def _languages(self, recognizer: Recognizer) -> list[str | None]:
        """Whisper is trained under the language that it would take each utterance to be in."""
        model, utterances = recognizer.model, self._sets.train
        languages = list(map(recognizer.language_of, utterances))
        if not isinstance(model, WhisperModel) or all(languages):
            return languages
        if len(model.languages) == 1:
            return [model.languages[0]] * len(languages)
        unknown = [i for i, language in enumerate(languages) if not language]
        self._progress.begin_counting("Detecting languages", len(unknown), "utterance")
        for i in unknown:
            languages[i] = model.detect_language(
                model.frames_of(read_clips([utterances[i]], model.rate))[0], None
            )
            self._progress.advance(1)
        if len(found := sorted({str(languages[i]) for i in unknown})) > 1:
            self._sets.warn(
                f"The model takes the training audio for {some(found)}. If it is in one, give --language."
            )
        return languages
