"""A model and its decoder: audio in, transcripts out."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from afterword.errors import needs_extra, warn
from afterword.formats.files import PathLike
from afterword.formats.phrase_file import read_phrases
from afterword.formats.sources import Source, collect_utterances
from afterword.fusion.phrases import Phrases, as_list
from afterword.fusion.weights import Weights
from afterword.lm.model import NgramModel
from afterword.models import DEFAULT_MODEL
from afterword.progress import Progress
from afterword.recipe import Recipe
from afterword.records import Phrase, Transcript, Utterance
from afterword.search.decoder import CTCDecoder, Stream
from afterword.search.pruning import Pruning

if TYPE_CHECKING:
    from afterword.models.ctc import CTCModel
    from afterword.models.emissions import Chunk


class Recognizer:
    def __init__(self, model: "CTCModel", recipe: Recipe) -> None:
        self.model, self.recipe = model, recipe
        self.decoder = CTCDecoder(
            model.labels,
            model.blank,
            recipe.lm,
            recipe.weights,
            recipe.phrases,
            pruning=recipe.pruning or Pruning.thorough(),
            frame_seconds=model.hop / model.rate,
        )
        self.greedy = CTCDecoder(model.labels, model.blank, beam=1, frame_seconds=model.hop / model.rate)

    @classmethod
    def load(
        cls,
        model: PathLike = DEFAULT_MODEL,
        *,
        lm: NgramModel | PathLike | None = None,
        phrases: Phrases | PathLike | None = None,
        weights: Weights | None = None,
        beam: int | None = None,
        device: str = "auto",
    ) -> Self:
        """Load a recipe, model folder or hub model. `lm` replaces a recipe's; `phrases` add to it."""
        folder = Path(model)
        recipe = Recipe.load(folder) if Recipe.is_at(folder) else Recipe(os.fspath(model))
        if lm is not None:  # weights tuned for one LM can be ruinous with another
            recipe = replace(recipe, lm=load_lm(lm), weights=Weights())
        if (added := load_phrases(phrases)) and recipe.weights.bias == 0:
            # Tuning switched the recipe's own list off, which says nothing about this one.
            recipe = replace(recipe, phrases=(), weights=replace(recipe.weights, bias=None))
        recipe = replace(recipe, phrases=recipe.phrases + added)
        if weights is not None:
            recipe = replace(recipe, weights=weights)
        if beam is not None:
            recipe = replace(recipe, pruning=replace(recipe.pruning or Pruning.thorough(), beam=beam))
        return cls(load_model(recipe.model, device), recipe)

    def transcribe(self, audio: Source | Iterable[Source], nbest: int = 1) -> list[Transcript]:
        """Transcribe audio files, folders and manifests. An unreadable file warns, and has an `error`."""
        sources = [audio] if isinstance(audio, str | os.PathLike | Utterance) else audio
        transcripts = list(self.transcripts(collect_utterances(sources), nbest))
        for transcript in transcripts:
            if transcript.error:
                warn(transcript.error)
        return transcripts

    def transcripts(
        self, utterances: Sequence[Utterance], nbest: int = 1, progress: Progress | None = None
    ) -> Iterator[Transcript]:
        """Yield the transcripts in order, as they are finished."""
        stream = None
        for chunk in listen(self.model, utterances, "Transcribing", progress):
            if chunk.frames is None:
                stream = None
                yield Transcript(chunk.utterance, None, chunk.error)
                continue
            stream = stream or self.stream(chunk.utterance, nbest)
            stream.feed(chunk.frames)
            if chunk.final:
                yield Transcript(chunk.utterance, stream.finish())
                stream = None

    def stream(self, utterance: Utterance, nbest: int = 1) -> Stream:
        """Begin decoding one utterance: greedily, as the model's makers do, when there is nothing to add."""
        recipe = self.recipe
        searching = recipe.lm or recipe.phrases or recipe.pruning or utterance.phrases or nbest != 1
        return (self.decoder if searching else self.greedy).stream(
            utterance.phrases, nbest, utterance.start or 0
        )


def listen(
    model: "CTCModel", utterances: Sequence[Utterance], task: str, progress: Progress | None
) -> Iterator["Chunk"]:
    """Run the acoustic model once over each utterance."""
    from afterword.audio.reading import duration
    from afterword.models.emissions import emissions

    if progress is None:  # measuring the total opens every file
        return emissions(model, utterances, lambda _: None)
    progress.begin(task, sum(duration(each.audio, each.start, each.end) for each in utterances if each.audio))
    return emissions(model, utterances, progress.advance)


def load_model(name: str, device: str) -> "CTCModel":
    with needs_extra("models"):
        from afterword.models.ctc import CTCModel

    return CTCModel(name, device)


def load_lm(lm: NgramModel | PathLike) -> NgramModel:
    return lm if isinstance(lm, NgramModel) else NgramModel.load(lm)


def load_phrases(phrases: Phrases | PathLike | None) -> tuple[Phrase, ...]:
    if isinstance(phrases, str | os.PathLike):
        return tuple(read_phrases(Path(phrases)))
    listed = (Phrase(phrase) if isinstance(phrase, str) else phrase for phrase in as_list(phrases))
    return tuple(phrase for phrase in listed if phrase.text.strip())
