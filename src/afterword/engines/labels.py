"""A transducer or attention model with its search."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from afterword.confidence.lists import with_posteriors
from afterword.engines.base import LIST_SIZE, Baselines, Engine, Found, unbiased
from afterword.fusion.phrase_forms import texts_of
from afterword.fusion.texts import TextScorer
from afterword.fusion.weights import Weights
from afterword.metrics.counts import ErrorCounter
from afterword.metrics.false_alarms import Listed
from afterword.models.causal_lm import CausalLM
from afterword.models.encodings import EncoderModel
from afterword.recipe import Recipe
from afterword.records import Chunk, Hypothesis, Transcript
from afterword.rescoring.rescorer import Rescorer
from afterword.search.joining import joined
from afterword.search.label_decoder import LabelDecoder
from afterword.search.pruning import Pruning
from afterword.search.tuning import Pool, tune_on_lists
from afterword.text.normalizers import Tokenizer


class LabelEngine(Engine):
    def __init__(
        self,
        model: EncoderModel,
        recipe: Recipe,
        rescorer: Rescorer | None,
        pruning: dict[str, Any],
        keep_faint: bool,
    ) -> None:
        super().__init__(recipe, rescorer)
        self.listen = functools.partial(model.listen, prompt=recipe.prompt)
        self._beam_is_given = "beam" in pruning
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

    @property
    def text_scorer(self) -> TextScorer:
        return self.decoder.text_scorer

    def _stretches(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        return _spoken_in(self.language, chunks)

    def _lists(self, stretches: Iterable[Chunk], nbest: int) -> Found:
        """A list is for rescoring, so it has every score part, the model's own prior too."""
        pruning = self.decoder.pruning  # the default keeps only what could still win
        decoder = self.decoder.using(None, pruning if self._beam_is_given else pruning.for_list(nbest), True)
        return decoder.stretches(stretches, max(nbest, _ended_anyway(pruning)))

    def _joined(self, found: Found, nbest: int, lattices: bool) -> Iterator[Transcript]:
        pruning = self.decoder.pruning  # a longer list must not change what a calibration was fitted on
        return joined(
            (
                (chunk, with_posteriors(best, _ended_anyway(pruning), pruning.threshold))
                for chunk, best in found
            ),
            nbest,
        )

    def _first_pass(self, stretches: Iterable[Chunk], nbest: int, lattices: bool) -> Iterator[Transcript]:
        if nbest > 1:
            return self._joined(self._lists(stretches, nbest), nbest, lattices)
        return self._joined(
            self.decoder.stretches(stretches, _ended_anyway(self.decoder.pruning)), 1, lattices
        )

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
        searched = self._joined(plain.stretches(unbiased(chunks), _ended_anyway(plain.pruning)), 1, False)
        return Baselines([each.text for each in greedy.transcripts(unbiased(chunks))], list(searched), True)

    def tune(self, chunks: Iterable[Chunk], references: Sequence[str], tokenizer: Tokenizer) -> Pool:
        decoder, recipe = self.decoder, self._recipe
        own = [chunk.utterance.phrases for chunk in chunks if chunk.final]
        errors = ErrorCounter(references, tokenizer, Listed(tokenizer, texts_of(recipe.phrases), own))
        self._settle_language(chunks, errors)

        def decode(weights: Weights, nbest: int) -> list[Hypothesis]:
            found = decoder.using(weights, all_parts=True).transcripts(
                _spoken_in(self.language, chunks), nbest
            )
            return [each.hypothesis for each in found if each.hypothesis]

        bias, pool = bool(recipe.phrases) or any(own), Pool(errors, labels=True)
        self.decoder = decoder.using(
            tune_on_lists(
                decode,
                pool,
                decoder.weights,
                lm=bool(recipe.lm),
                bias=bias,
                source_lm=bool(recipe.source_lm),
                neural_lm=bool(recipe.neural_lm),
            )
        )
        return pool


def _ended_anyway(pruning: Pruning) -> int:
    """The longest list that does not keep a search going for longer."""
    return min(LIST_SIZE, math.ceil(pruning.beam * min(1, pruning.patience)))


def _spoken_in(language: str | None, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return (
        each._replace(language=language) if language and not each.utterance.language else each
        for each in chunks
    )
