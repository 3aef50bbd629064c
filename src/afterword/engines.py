"""A model joined with its search. The two kinds look alike to transcribing and adapting."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from afterword.errors import InputError
from afterword.fusion.phrase_forms import texts_of
from afterword.fusion.weights import Weights
from afterword.metrics.counts import ErrorCounter
from afterword.metrics.false_alarms import Listed
from afterword.models.causal_lm import CausalLM
from afterword.models.ctc import CTCModel
from afterword.models.emissions import emissions
from afterword.models.encodings import EncoderModel
from afterword.models.families import Model
from afterword.recipe import Recipe
from afterword.records import Chunk, Hypothesis, Transcript, Utterance
from afterword.search.decoder import CTCDecoder
from afterword.search.label_decoder import LabelDecoder
from afterword.search.pruning import Pruning
from afterword.search.tuning import tune_on_lists
from afterword.text.normalizers import Tokenizer

OnAudio: TypeAlias = Callable[[float], None]
LanguageOf: TypeAlias = Callable[[Utterance], str | None]


class Baselines(NamedTuple):
    """Each utterance's text without an LM or phrases."""

    greedy: list[str]
    default: list[str] | None  # None where the default is greedy


class CTCEngine:
    language = None

    def __init__(self, model: CTCModel, recipe: Recipe, pruning: dict[str, Any], keep_faint: bool) -> None:
        for name, given in (("prompt", recipe.prompt), ("neural LM", recipe.neural_lm)):
            if given:
                raise InputError(
                    f"is a CTC model, which takes no {name}. Use an n-gram model and phrases", model.name
                )
        self._model, self._keep_faint, frame_seconds = model, keep_faint, model.hop / model.rate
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
        return emissions(self._model, utterances, on_audio, self._keep_faint)

    def transcripts(self, chunks: Iterable[Chunk], nbest: int = 1) -> Iterator[Transcript]:
        """Decode greedily, as the model's makers do, where there is nothing to add."""
        return self._decode(
            chunks, nbest, lambda utterance: self._searches or nbest != 1 or bool(utterance.phrases)
        )

    def baselines(self, chunks: Iterable[Chunk]) -> Baselines:
        return Baselines([each.text for each in self._decode(_unbiased(chunks), 1, lambda _: False)], None)

    def tune(self, chunks: Iterable[Chunk], references: Sequence[str], tokenizer: Tokenizer) -> None:
        frames, lists, held = [], [], []
        for chunk in chunks:
            held.append(np.asarray(chunk.frames))
            if chunk.final:
                frames.append(np.concatenate(held))
                lists.append(chunk.utterance.phrases)
                held = []
        self.decoder = self.decoder.tune(
            frames, references, lists, normalizer=tokenizer.normalizer, unit=tokenizer.unit
        )

    def _decode(
        self, chunks: Iterable[Chunk], nbest: int, searches: Callable[[Utterance], bool]
    ) -> Iterator[Transcript]:
        stream = None
        for utterance, frames, final, error, *_ in chunks:
            if frames is not None:
                decoder = self.decoder if searches(utterance) else self._greedy
                stream = stream or decoder.stream(utterance.phrases, nbest, utterance.start or 0)
                stream.feed(frames)
            if final:
                yield Transcript(utterance, stream.finish() if stream and not error else None, error)
                stream = None


class LabelEngine:
    def __init__(
        self, model: EncoderModel, recipe: Recipe, pruning: dict[str, Any], keep_faint: bool
    ) -> None:
        self.listen = functools.partial(model.listen, prompt=recipe.prompt)
        self._recipe, self._beam_is_given = recipe, "beam" in pruning
        self.language: str | None = None  # if set, it overrules the detected one
        neural_lm = None
        if recipe.neural_lm:
            neural_lm = CausalLM(recipe.neural_lm, model.labels, model.end, str(model.device), model.dtype)
        self.decoder = LabelDecoder(
            model,
            recipe.lm,
            recipe.weights,
            recipe.phrases,
            vocabulary=recipe.vocabulary,
            source_lm=recipe.source_lm,
            neural_lm=neural_lm,
            pruning=replace(recipe.pruning or Pruning.for_labels(bool(model.transduction)), **pruning),
            prompt=recipe.prompt,
            keep_faint=keep_faint,
        )

    def transcripts(self, chunks: Iterable[Chunk], nbest: int = 1) -> Iterator[Transcript]:
        decoder = self.decoder
        if nbest > 1 and not self._beam_is_given:  # the default keeps only what could still win
            decoder = decoder.using(pruning=decoder.pruning.for_list(nbest))
        return decoder.transcripts(_spoken_in(self.language, chunks), nbest)

    def _settle_language(self, chunks: Iterable[Chunk], errors: ErrorCounter) -> None:
        """Hold to the language that is detected most, if the utterances detected otherwise gain by it."""
        detected = [(chunk.utterance, chunk.language) for chunk in chunks if chunk.final]
        counts = Counter(language for utterance, language in detected if language and not utterance.language)
        if len(counts) < 2:
            return
        usual, plain = counts.most_common(1)[0][0], self.decoder.plain()
        odd = {u.id: i for i, (u, language) in enumerate(detected) if language != usual}
        made = []
        for language in (None, usual):
            found = plain.transcripts(
                _spoken_in(language, (each for each in chunks if each.utterance.id in odd))
            )
            made.append(sum(errors.of([(odd[each.id], each.text) for each in found])))
        self.language = usual if made[1] < made[0] else None

    def baselines(self, chunks: Iterable[Chunk]) -> Baselines:
        plain = self.decoder.plain()
        greedy = plain.using(pruning=replace(plain.pruning, beam=1))
        return Baselines(
            *([each.text for each in decoder.transcripts(_unbiased(chunks))] for decoder in (greedy, plain))
        )

    def tune(self, chunks: Iterable[Chunk], references: Sequence[str], tokenizer: Tokenizer) -> None:
        decoder, recipe = self.decoder, self._recipe
        own = [chunk.utterance.phrases for chunk in chunks if chunk.final]
        errors = ErrorCounter(references, tokenizer, Listed(tokenizer, texts_of(recipe.phrases), own))
        self._settle_language(chunks, errors)

        def decode(weights: Weights, nbest: int) -> list[Hypothesis]:
            found = decoder.using(weights, all_parts=True).transcripts(
                _spoken_in(self.language, chunks), nbest
            )
            return [each.hypothesis for each in found if each.hypothesis]

        bias = bool(recipe.phrases) or any(own)
        self.decoder = decoder.using(
            tune_on_lists(
                decode,
                errors,
                decoder.weights,
                lm=bool(recipe.lm),
                bias=bias,
                source_lm=bool(recipe.source_lm),
                neural_lm=bool(recipe.neural_lm),
            )
        )


Engine: TypeAlias = CTCEngine | LabelEngine


def engine_for(model: Model, recipe: Recipe, pruning: dict[str, Any], keep_faint: bool) -> Engine:
    """`pruning` holds fields that replace the recipe's, unless they are None."""
    given = {name: value for name, value in pruning.items() if value is not None}
    return (
        CTCEngine(model, recipe, given, keep_faint)
        if isinstance(model, CTCModel)
        else LabelEngine(model, recipe, given, keep_faint)
    )


def _spoken_in(language: str | None, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return (
        each._replace(language=language) if language and not each.utterance.language else each
        for each in chunks
    )


def _unbiased(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return (chunk._replace(utterance=replace(chunk.utterance, phrases=())) for chunk in chunks)
