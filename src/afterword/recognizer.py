"""A model and its decoder: audio in, transcripts out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from afterword.errors import InputError, needs_extra, warn
from afterword.formats.files import PathLike
from afterword.formats.phrase_file import read_phrases
from afterword.formats.sources import Source, collect_utterances
from afterword.fusion.phrase_forms import Phrases, Table, as_list
from afterword.fusion.weights import Weights
from afterword.lm.model import NgramModel
from afterword.models import DEFAULT_CTC_MODEL, DEFAULT_MODEL, model_name
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.records import Chunk, Phrase, Transcript, Utterance
from afterword.rescoring.naming import AnyLM, sort_lms
from afterword.rescoring.rescorer import Rescorer, Stage
from afterword.search.pruning import check_nbest

if TYPE_CHECKING:
    from afterword.engines.ctc import CTCEngine
    from afterword.engines.live import Live
    from afterword.models.families import Model


class Recognizer:
    def __init__(
        self,
        model: "Model",
        recipe: Recipe,
        language: str | None = None,
        beam: int | None = None,
        patience: float | None = None,
        keep_faint: bool = False,
    ) -> None:
        """`language` holds for all audio, whatever a manifest or the recipe says."""
        from afterword.engines.ctc import CTCEngine
        from afterword.engines.labels import LabelEngine
        from afterword.models.ctc import CTCModel
        from afterword.models.languages import Languages

        self.model, self.recipe, self._language = model, recipe, language
        self._languages = Languages(model.name, getattr(model, "languages", None))
        self._languages.code(language or recipe.language)
        self._settings = language, beam, patience, keep_faint
        rescorer = None
        if recipe.rescoring:
            rescorer = Rescorer(**vars(recipe.rescoring), language=language, device=str(model.device))
            if rescorer.listener and rescorer.listener.rate != model.rate:
                raise InputError(f"hears audio at another rate than {model.name}", rescorer.listener.name)
        pruning = {name: x for name, x in (("beam", beam), ("patience", patience)) if x is not None}
        self.engine = (
            CTCEngine(model, recipe, rescorer, pruning, keep_faint)
            if isinstance(model, CTCModel)
            else LabelEngine(model, recipe, rescorer, pruning, keep_faint)
        )
        if recipe.rescoring and recipe.rescoring.lm:
            self.engine.text_scorer.fuser.check(recipe.rescoring.lm)

    @classmethod
    def load(
        cls,
        model: PathLike = DEFAULT_MODEL,
        *,
        lm: NgramModel | PathLike | None = None,
        phrases: Phrases | PathLike | None = None,
        carriers: Sequence[str] = (),
        vocabulary: Iterable[str] | PathLike | None = None,
        weights: Weights | None = None,
        beam: int | None = None,
        device: str = "auto",
        language: str | None = None,
        prompt: str | None = None,
        neural_lm: PathLike | None = None,
        patience: float | None = None,
        keep_faint: bool = False,
        rescore_lm: AnyLM | Sequence[AnyLM] = (),
        second_pass: PathLike | None = None,
    ) -> Self:
        """Load a recipe, model folder or hub model. `phrases` add to a recipe's; the rest replace its own."""
        folder = Path(model)
        recipe = Recipe.load(folder) if Recipe.is_at(folder) else Recipe(os.fspath(model))
        if lm is not None:  # weights tuned for one LM can be ruinous with another
            recipe = replace(recipe, lm=load_lm(lm), weights=Weights())
        if (added := load_phrases(phrases, carriers)) and recipe.weights.bias == 0:
            # Tuning switched the recipe's own list off, which says nothing about this one.
            recipe = replace(recipe, phrases=(), weights=replace(recipe.weights, bias=None))
        recipe = replace(recipe, phrases=recipe.phrases + added)
        if vocabulary is not None:
            recipe = replace(recipe, vocabulary=load_vocabulary(vocabulary))
        if neural_lm is not None:
            recipe = replace(
                recipe, neural_lm=model_name(neural_lm), weights=replace(recipe.weights, neural_lm=None)
            )
        if prompt is not None:
            recipe = replace(recipe, prompt=prompt)
        if weights is not None:
            recipe = replace(recipe, weights=weights)
        if stage := load_stage(rescore_lm, second_pass):
            recipe = replace(recipe, rescoring=stage)
        changes = lm, vocabulary, neural_lm, prompt, weights, beam, patience, stage
        if recipe.calibration and any(each is not None for each in changes):
            logging.getLogger("afterword").warning(
                "The recipe's calibration is for its own settings, so confidences are raw."
            )
            recipe = replace(recipe, calibration=None)
        return cls(load_model(recipe.model, device), recipe, language, beam, patience, keep_faint)

    def transcribe(
        self, audio: Source | Iterable[Source], nbest: int = 1, lattices: bool = False
    ) -> list[Transcript]:
        """Transcribe audio files, folders and manifests. An unreadable file warns, and has an `error`."""
        sources = [audio] if isinstance(audio, str | os.PathLike | Utterance) else audio
        transcripts = list(self.transcripts(collect_utterances(sources), nbest, lattices=lattices))
        for transcript in transcripts:
            if transcript.error:
                warn(transcript.error)
        return transcripts

    def transcripts(
        self,
        utterances: Sequence[Utterance],
        nbest: int = 1,
        progress: Progress | None = None,
        lattices: bool = False,
    ) -> Iterator[Transcript]:
        """Yield the transcripts in order, as they are finished."""
        if lattices:
            self._ctc_engine("lattices")
        return self.engine.transcripts(self.listen(utterances, "Transcribing", progress), nbest, lattices)

    def stream(self, utterance: Utterance | None = None, nbest: int = 1) -> "Live":
        """Begin a recording that will be fed as it arrives. `utterance` gives its id and phrases."""
        from afterword.engines.live import Live

        utterance = utterance or Utterance("stream")
        check_nbest(nbest)
        return Live(
            self._ctc_engine("streaming"), replace(utterance, language=self._language_of(utterance)), nbest
        )

    def _ctc_engine(self, job: str) -> "CTCEngine":
        from afterword.engines.ctc import CTCEngine

        if not isinstance(self.engine, CTCEngine):
            raise InputError(
                f"is not a CTC model. For {job} use one, such as {DEFAULT_CTC_MODEL}", self.model.name
            )
        return self.engine

    def listen(
        self, utterances: Sequence[Utterance], task: str, progress: Progress | None
    ) -> Iterator[Chunk]:
        """Run the acoustic model once over each utterance."""
        from afterword.audio.reading import duration

        self.check_languages(utterances)
        if progress:  # measuring the total opens every file
            progress.begin(task, sum(duration(u.audio, u.start, u.end) for u in utterances if u.audio))
        return self.engine.listen(utterances, (progress or Progress()).advance, self._language_of)

    def check_languages(self, utterances: Iterable[Utterance]) -> None:
        for utterance in utterances:
            language = self._language_of(utterance)
            if (rescorer := self.engine.rescorer) and rescorer.listener:
                rescorer.listener.languages.code(language, utterance.id)

    def _language_of(self, utterance: Utterance) -> str | None:
        if self._language or not utterance.language:
            return self._languages.code(self._language or self.recipe.language)
        return self._languages.code(utterance.language, utterance.id)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the model for itself."""
        return _reloaded, (self.recipe, str(self.model.device), *self._settings)


def _reloaded(recipe: Recipe, device: str, *settings: Any) -> Recognizer:
    return Recognizer(load_model(recipe.model, device), recipe, *settings)


def load_model(name: str, device: str) -> "Model":
    with needs_extra("models"):
        from afterword.models import families

    return families.load_model(name, device)


def load_lm(lm: NgramModel | PathLike) -> NgramModel:
    return lm if isinstance(lm, NgramModel) else NgramModel.load(lm)


def load_stage(lms: AnyLM | Sequence[AnyLM], second_pass: PathLike | None) -> Stage | None:
    lm, neural_lm = sort_lms(lms)
    listener = None if second_pass is None else model_name(second_pass)
    return Stage(lm, neural_lm, None, listener) if lm or neural_lm or listener else None


def load_phrases(phrases: Phrases | PathLike | None, carriers: Sequence[str] = ()) -> tuple[Phrase, ...]:
    """`carriers` are for the phrases that name none."""
    listed = read_phrases(Path(phrases)) if isinstance(phrases, str | os.PathLike) else as_list(phrases)
    if carriers and not listed:
        raise InputError("carriers switch a phrase list on, but no list is given")
    return Table.of(listed).phrases(carriers)


def load_vocabulary(words: Iterable[str] | PathLike | None) -> tuple[str, ...] | None:
    return None if words is None else tuple(each.text for each in load_phrases(words))
