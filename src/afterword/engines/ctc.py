"""A CTC model with its search."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from afterword.confidence.survey import Survey
from afterword.engines.base import Baselines, Engine, Found, LanguageOf, OnAudio, unbiased
from afterword.errors import InputError
from afterword.fusion.texts import TextScorer
from afterword.models.ctc import CTCModel
from afterword.models.emissions import emissions
from afterword.recipe import Recipe
from afterword.records import Chunk, Transcript, Utterance
from afterword.rescoring.rescorer import Rescorer
from afterword.search.decoder import CTCDecoder
from afterword.search.joining import Joiner
from afterword.search.pieces import pieces
from afterword.search.pruning import Pruning
from afterword.search.tuning import Pool
from afterword.text.normalizers import Tokenizer


class CTCEngine(Engine):
    def __init__(
        self,
        model: CTCModel,
        recipe: Recipe,
        rescorer: Rescorer | None,
        pruning: dict[str, Any],
        keep_faint: bool,
    ) -> None:
        super().__init__(recipe, rescorer)
        for name, given in (("prompt", recipe.prompt), ("neural LM", recipe.neural_lm)):
            if given:
                raise InputError(
                    f"is a CTC model, which takes no {name}. Use an n-gram model and phrases", model.name
                )
        self.model, self.keep_faint, frame_seconds = model, keep_faint, model.hop / model.rate
        self._searches = bool(recipe.lm or recipe.phrases or recipe.vocabulary or recipe.pruning or pruning)
        self._greedy = CTCDecoder(model.labels, model.blank, beam=1, frame_seconds=frame_seconds)
        usual = recipe.pruning or Pruning.thorough()
        self.decoder = CTCDecoder(
            model.labels,
            model.blank,
            recipe.lm,
            recipe.weights,
            recipe.phrases,
            vocabulary=recipe.vocabulary,
            pruning=replace(usual.for_vocabulary() if recipe.vocabulary else usual, **pruning),
            frame_seconds=frame_seconds,
        )

    def listen(
        self, utterances: Iterable[Utterance], on_audio: OnAudio, language_of: LanguageOf
    ) -> Iterator[Chunk]:
        heard = emissions(self.model, utterances, on_audio, self.keep_faint)
        return (chunk._replace(language=language_of(chunk.utterance)) for chunk in heard)

    def baselines(self, chunks: Iterable[Chunk]) -> Baselines:
        plain = CTCEngine(self.model, Recipe(self.model.name), None, {}, self.keep_faint)
        found = list(plain.transcripts(unbiased(chunks)))
        return Baselines([each.text for each in found], found, False)

    def decoder_for(self, utterance: Utterance, nbest: int) -> CTCDecoder:
        """Decode greedily, as the model's makers do, where there is nothing to add."""
        return self.decoder if self._searches or nbest != 1 or utterance.phrases else self._greedy

    def tune(self, chunks: Iterable[Chunk], references: Sequence[str], tokenizer: Tokenizer) -> Pool:
        frames, lists, held = [], [], []
        for chunk in chunks:
            held.append(np.asarray(chunk.frames))
            if chunk.final:
                frames.append(np.concatenate(held))
                lists.append(chunk.utterance.phrases)
                held = []
        self.decoder, pool = self.decoder.tuned(frames, references, lists, tokenizer)
        return pool

    @property
    def text_scorer(self) -> TextScorer:
        return self.decoder.text_scorer

    def _stretches(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        return pieces(chunks, self.model.blank, self.decoder.frame_seconds)

    def _lists(self, stretches: Iterable[Chunk], nbest: int) -> Found:
        for chunk in stretches:
            stream = self.decoder.stream(chunk.utterance.phrases, nbest, chunk.start)
            if chunk.frames is not None:
                stream.feed(chunk.frames)
            yield chunk, stream.finish()

    def _joined(self, found: Found, nbest: int, lattices: bool) -> Iterator[Transcript]:
        survey, joiner = Survey(self.decoder, lattices), Joiner(nbest)
        for chunk, best in found:
            survey.add(chunk)
            joiner.add(best)
            if chunk.final:
                yield survey.finish(chunk, joiner.finish())

    def _first_pass(self, stretches: Iterable[Chunk], nbest: int, lattices: bool) -> Iterator[Transcript]:
        """One search runs over all of an utterance's stretches."""
        survey, stream = Survey(self.decoder, lattices), None
        for chunk in stretches:
            utterance = chunk.utterance
            stream = stream or self.decoder_for(utterance, nbest).stream(
                utterance.phrases, nbest, chunk.start
            )
            if chunk.frames is not None:
                stream.feed(chunk.frames)
            survey.add(chunk)
            if chunk.final:
                yield survey.finish(chunk, stream.finish())
                stream = None
