"""A model and its decoder: audio in, transcripts out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from afterword.errors import InputError, needs_extra, warn
from afterword.formats.files import PathLike
from afterword.formats.sources import Source, Sources
from afterword.models import DEFAULT_CTC_MODEL, DEFAULT_MODEL
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.records import Chunk, Transcript, Utterance
from afterword.rescoring.rescorer import Rescorer
from afterword.search.pruning import check_nbest
from afterword.settings import Settings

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
    def load(cls, model: PathLike = DEFAULT_MODEL, **settings: Any) -> Self:
        """Load a recipe, model folder or hub model. Further keyword arguments are `Settings`."""
        chosen = Settings(model, **settings)
        return cls.of(chosen, chosen.recipe())

    @classmethod
    def of(cls, settings: Settings, recipe: Recipe) -> Self:
        model = load_model(recipe.model, settings.device)
        return cls(model, recipe, settings.language, settings.beam, settings.patience, settings.keep_faint)

    def transcribe(
        self, audio: Source | Iterable[Source], nbest: int = 1, lattices: bool = False
    ) -> list[Transcript]:
        """Transcribe audio files, folders and manifests. An unreadable file warns, and has an `error`."""
        transcripts = list(self.transcripts(list(Sources(audio)), nbest, lattices=lattices))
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
        task: str | None = "Transcribing",
    ) -> Iterator[Transcript]:
        """Yield the transcripts in order, as they are finished. With no `task`, they are part of one."""
        if lattices:
            self._ctc_engine("lattices")
        return self.engine.transcripts(self.listen(utterances, task, progress), nbest, lattices)

    def stream(self, utterance: Utterance | None = None, nbest: int = 1) -> "Live":
        """Begin a recording that will be fed as it arrives. `utterance` gives its id and phrases."""
        from afterword.engines.live import Live

        utterance = utterance or Utterance("stream")
        check_nbest(nbest)
        return Live(
            self._ctc_engine("streaming"), replace(utterance, language=self.language_of(utterance)), nbest
        )

    def _ctc_engine(self, job: str) -> "CTCEngine":
        from afterword.engines.ctc import CTCEngine

        if not isinstance(self.engine, CTCEngine):
            raise InputError(
                f"is not a CTC model. For {job} use one, such as {DEFAULT_CTC_MODEL}", self.model.name
            )
        return self.engine

    def listen(
        self, utterances: Sequence[Utterance], task: str | None, progress: Progress | None
    ) -> Iterator[Chunk]:
        """Run the acoustic model once over each utterance."""
        from afterword.audio.reading import duration

        self.check_languages(utterances)
        if progress and task:  # measuring the total opens every file
            progress.begin(task, sum(duration(u.audio, u.start, u.end) for u in utterances if u.audio))
        return self.engine.listen(utterances, (progress or Progress()).advance, self.language_of)

    def check_languages(self, utterances: Iterable[Utterance]) -> None:
        for utterance in utterances:
            language = self.language_of(utterance)
            if (rescorer := self.engine.rescorer) and rescorer.listener:
                rescorer.listener.languages.code(language, utterance.id)

    def language_of(self, utterance: Utterance) -> str | None:
        """Return the code of the language that it is said to be in."""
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
