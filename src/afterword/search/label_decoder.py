"""The decoder for transducers and attention models: encoded chunks in, transcripts out."""

import copy
import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from afterword.audio.pauses import is_doubtful
from afterword.compiled import Records
from afterword.errors import warn
from afterword.fusion.advance import PART_FIELDS
from afterword.fusion.batched import spell_by_character
from afterword.fusion.fuser import Fuser, report_unspellable
from afterword.fusion.phrase_forms import Phrases
from afterword.fusion.phrases import PhraseList
from afterword.fusion.spelling import label_texts
from afterword.fusion.texts import TextScorer
from afterword.fusion.weights import ATTENTION, SHORTFALL_WEIGHT, TRANSDUCER, Parts, Weights
from afterword.lm.model import NgramModel
from afterword.records import Chunk, Evidence, Hypothesis, Transcript
from afterword.search import transducer
from afterword.search.attention import AttentionSearch
from afterword.search.beam import LINK
from afterword.search.joining import NOTHING, joined
from afterword.search.loops import Tokens
from afterword.search.protocols import LabelModel, NeuralLM
from afterword.search.pruning import Pruning, check_nbest
from afterword.search.results import RESULT, Output, Surface, hypotheses_of
from afterword.search.tree import Knowledge, Tree, total

_NEURAL_WEIGHT = 0.1
_BATCHES_SORTED = 4
_SURE_WORD = 0.7


class LabelDecoder:
    """A decoder never changes, so threads can share one."""

    def __init__(
        self,
        model: LabelModel,
        lm: NgramModel | None = None,
        weights: Weights | None = None,
        phrases: Phrases | None = None,
        *,
        vocabulary: Iterable[str] | None = None,
        source_lm: NgramModel | None = None,
        neural_lm: NeuralLM | None = None,
        pruning: Pruning | None = None,
        prompt: str = "",
        keep_faint: bool = False,
    ) -> None:
        self._model, self._neural_lm, self.prompt = model, neural_lm, prompt
        self._keep_faint = keep_faint
        model.most_tokens(prompt)  # refuses a prompt that cannot be used
        self.pruning = pruning or Pruning.for_labels(bool(model.transduction))
        texts = label_texts(model.labels, model.end)
        self._surface = Surface.of(texts)
        self._is_mark = np.array([not any(map(_may_be_letter, text)) for text in texts])
        self._characters, spelling, alphabet = spell_by_character(texts)
        self._fuser_for = functools.partial(
            Fuser, spelling, alphabet, TRANSDUCER if model.transduction else ATTENTION
        )
        self._fuser = self._fuser_for(lm, phrases, vocabulary)
        self._source = self._fuser_for(source_lm, None).fusion(Weights()) if source_lm else None
        self.weights = self.resolve(weights or Weights())
        self._all_parts = False

    def resolve(self, weights: Weights) -> Weights:
        """Fill in the defaults."""
        neural = _NEURAL_WEIGHT if weights.neural_lm is None else weights.neural_lm
        shortfall = 0.0 if self._model.transduction else SHORTFALL_WEIGHT
        return replace(
            self._fuser.resolve(weights),
            ilm=weights.ilm or 0.0,
            source_lm=(weights.source_lm or 0.0) if self._source else 0.0,
            neural_lm=neural if self._neural_lm else 0.0,
            shortfall=shortfall if weights.shortfall is None else weights.shortfall,
        )

    def using(
        self, weights: Weights | None = None, pruning: Pruning | None = None, all_parts: bool = False
    ) -> Self:
        """Return a cheap copy with other settings. `all_parts` computes those of no weight too."""
        other = copy.copy(self)
        other.weights, other.pruning = self.resolve(weights or self.weights), pruning or self.pruning
        other._all_parts = all_parts
        return other

    def plain(self) -> Self:
        """Return a cheap copy that adds nothing to the model."""
        other = copy.copy(self)
        other._fuser, other.prompt = self._fuser_for(None, None), ""
        other._source = other._neural_lm = None
        other.weights = other.resolve(Weights())
        return other

    def transcripts(self, chunks: Iterable[Chunk], nbest: int = 1) -> Iterator[Transcript]:
        """Yield a transcript for each final chunk, in order."""
        return joined(self.stretches(chunks, nbest), nbest)

    @property
    def text_scorer(self) -> TextScorer:
        return TextScorer(self._fuser)

    def stretches(self, chunks: Iterable[Chunk], nbest: int) -> Iterator[tuple[Chunk, Hypothesis]]:
        """Yield each chunk with its own n-best list."""
        check_nbest(nbest)
        source = iter(chunks)
        unspellable: dict[str, None] = {}
        size = min(each.batch_size(self.pruning.beam) for each in (self._model, self._neural_lm) if each)
        while pool := list(itertools.islice(source, _BATCHES_SORTED * size)):
            lists = self._fuser.compile_each([chunk.utterance.phrases for chunk in pool])
            unspellable |= {phrase: None for compiled in lists for phrase in compiled.unspellable}
            heard = [i for i, chunk in enumerate(pool) if chunk.frames is not None and len(chunk.frames)]
            heard.sort(key=lambda i: -pool[i].seconds)
            found: dict[int, Hypothesis] = {}
            for batch in (heard[i : i + size] for i in range(0, len(heard), size)):
                decoded = self._decode([pool[i] for i in batch], [lists[i] for i in batch], nbest)
                found.update(zip(batch, decoded, strict=True))
            for i, chunk in enumerate(pool):
                yield chunk, self._believed(found.get(i, NOTHING), chunk)
        report_unspellable(list(unspellable))

    def _decode(
        self, chunks: Sequence[Chunk], lists: Sequence[PhraseList], nbest: int, barred: Sequence[Tokens] = ()
    ) -> list[Hypothesis]:
        model, tree, loops = self._model, self._plant(chunks, lists), {}
        if model.transduction:
            frames = np.array([len(chunk.frames) for chunk in chunks if chunk.frames is not None])
            best, paths = transducer.search(tree, frames, model.transduction, nbest)
        else:
            search = AttentionSearch(tree, chunks, nbest, barred)
            (best, paths), loops = (
                search.run(model.most_tokens(self.prompt), model.frame_seconds),
                search.loops,
            )
        redone: dict[int, Hypothesis] = {}
        if loops:
            again = self._decode(
                [chunks[i] for i in loops], [lists[i] for i in loops], nbest, [*loops.values()]
            )
            redone = dict(zip(loops, again, strict=True))
        firsts = np.searchsorted(best["utterance"], np.arange(len(chunks) + 1))
        return [
            redone.get(i) or self._spell(best[first:last], paths[first:last], chunks[i], lists[i])
            for i, (first, last) in enumerate(itertools.pairwise(firsts))
        ]

    def _believed(self, hypothesis: Hypothesis, chunk: Chunk) -> Hypothesis:
        """Babble half convinces the detector, and the model writes "Thank you" with little confidence."""
        unsure = sum(word.confidence for word in hypothesis.words) < _SURE_WORD * len(hypothesis.words)
        if self._keep_faint or not (unsure and is_doubtful(chunk.speech)):
            return hypothesis
        warn(f"Part of {chunk.utterance.id!r} is noise or faint speech, and was left out. See --keep-faint.")
        return NOTHING

    def _plant(self, chunks: Sequence[Chunk], lists: Sequence[PhraseList]) -> Tree:
        stepper, weights = self._model.begin(chunks, self.prompt), self.weights
        token_lms, source = {}, None
        if weights.ilm or self._all_parts:
            token_lms["ilm"] = stepper.internal_lm(), -(weights.ilm or 0.0)
        if self._neural_lm and (weights.neural_lm or self._all_parts):
            token_lms["neural_lm"] = self._neural_lm.begin(len(chunks)), weights.neural_lm or 0.0
        if self._source and (weights.source_lm or self._all_parts):
            source = self._source._replace(weights=Parts(-(weights.source_lm or 0.0), 0.0, 0.0, 0.0, 0.0))
        speech = np.array([chunk.speech_seconds(0.5) for chunk in chunks])
        knowledge = Knowledge(
            self._characters,
            self._fuser.fusion(weights),
            source,
            lists,
            token_lms,
            speech,
            weights.shortfall or 0.0,
        )
        return Tree(stepper, knowledge, self.pruning, self._model.end)

    def _spell(self, best: Records, paths: Sequence[Records], chunk: Chunk, called: PhraseList) -> Hypothesis:
        results = np.zeros(len(best), RESULT)
        results["total"], results["source_lm"] = total(best), best["source"]["lm"]
        for name in ("acoustic", "ilm", "neural_lm", "shortfall"):
            results[name] = best[name]
        for name in PART_FIELDS:
            results[name] = best["fused"][name]
        results["last"] = np.cumsum([len(path) for path in paths])
        results["first"][1:] = results["last"][:-1]
        tokens = np.concatenate([self._timed_by_letters(path)[::-1] for path in paths])
        links = tokens[list(LINK.names or ())].astype(LINK)
        output = Output(results, links, np.array([len(results), len(links)]))
        writing = self._fuser.writing(called, self.weights.bias != 0)
        spell = functools.partial(
            hypotheses_of, output, self._surface, self._model.frame_seconds, chunk.start, [writing], False
        )
        (found,) = spell()
        # A word takes the least of its tokens' scores, so spelling once more gives its highest entropy.
        links["peak"] = -tokens["entropy"]
        first, *others = map(_with_entropies, found.nbest, spell()[0].nbest)
        return first._replace(alternatives=tuple(others))

    def _timed_by_letters(self, path: Records) -> Records:
        """Punctuation is not spoken: it takes no time, and no confidence from its word."""
        marks = self._is_mark[path["token"]]
        path["end"][:-1] = np.minimum(path["end"][:-1], np.maximum(path["start"][1:], path["start"][:-1] + 1))
        for i in np.flatnonzero(marks[1:]) + 1:
            if self._surface.text[self._surface.starts[path["token"][i]] :][:1].tobytes() != b" ":
                path["start"][i] = path["end"][i] = path["end"][i - 1]
        path["peak"][marks] = path["entropy"][marks] = 0
        return path


def _with_entropies(hypothesis: Hypothesis, twin: Hypothesis) -> Hypothesis:
    entropies = (round(-math.log(word.confidence or 1e-4), 4) + 0.0 for word in twin.words)
    return hypothesis._replace(
        evidence=tuple(map(Evidence, (word.confidence for word in hypothesis.words), entropies))
    )


def _may_be_letter(character: str) -> bool:
    return character.isalnum() or (character > "\u02ff" and not "\u2000" <= character <= "\u303f")
