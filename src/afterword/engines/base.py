"""What follows every search: a second pass on each stretch, and calibration of the whole."""

import abc
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from afterword.audio import Samples
from afterword.confidence.lists import with_evidence
from afterword.fusion.texts import TextScorer
from afterword.metrics.counts import ErrorCounter
from afterword.recipe import Recipe
from afterword.records import Chunk, Hypothesis, Transcript, Utterance
from afterword.rescoring.rescorer import Rescorer
from afterword.search.joining import joined
from afterword.search.pruning import check_nbest

OnAudio: TypeAlias = Callable[[float], None]
LanguageOf: TypeAlias = Callable[[Utterance], str | None]
Found: TypeAlias = Iterable[tuple[Chunk, Hypothesis]]  # each stretch with its n-best list

LIST_SIZE = 10  # for a second pass

_STRETCHES_AT_ONCE = 16


class Baselines(NamedTuple):
    """Each utterance without an LM or phrases."""

    greedy: list[str]
    default: list[Transcript]  # what the unadapted model gives
    searched: bool  # the default is not greedy


class Engine(abc.ABC):
    language: str | None = None  # if set, it overrules the detected one

    def __init__(self, recipe: Recipe, rescorer: Rescorer | None) -> None:
        self.rescorer, self.calibration, self._recipe = rescorer, recipe.calibration, recipe

    @abc.abstractmethod
    def _stretches(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Return the chunks as `_lists` decodes them."""

    @abc.abstractmethod
    def _lists(self, stretches: Iterable[Chunk], nbest: int) -> Found: ...

    @abc.abstractmethod
    def _joined(self, found: Found, nbest: int, lattices: bool) -> Iterator[Transcript]:
        """Join each utterance's stretches, with the evidence for its words."""

    @abc.abstractmethod
    def _first_pass(self, stretches: Iterable[Chunk], nbest: int, lattices: bool) -> Iterator[Transcript]:
        """The same from the search alone."""

    @property
    @abc.abstractmethod
    def text_scorer(self) -> TextScorer: ...

    def transcripts(
        self, chunks: Iterable[Chunk], nbest: int = 1, lattices: bool = False, samples: Samples | None = None
    ) -> Iterator[Transcript]:
        """`samples` are the audio of a lone stretch that is in no file."""
        check_nbest(nbest)
        stretches = self._stretches(chunks)
        if not self.rescorer:
            return map(self._finished, self._first_pass(stretches, nbest, lattices))
        found = self._lists(stretches, max(nbest, LIST_SIZE))
        measured = _measured(found, self.rescorer, () if samples is None else [samples])
        return self._chosen(measured, self.rescorer, nbest, lattices)

    def tune_second_pass(self, chunks: Iterable[Chunk], errors: ErrorCounter) -> list[Transcript]:
        """Fit the rescorer's weights, and return its transcripts, for which its models need not run again."""
        assert self.rescorer
        found = _measured(self._lists(self._stretches(chunks), LIST_SIZE), self.rescorer, ())
        measured = [(chunk._replace(frames=None), best) for chunk, best in found]
        wholes = [each.hypothesis for each in joined(measured, 4 * LIST_SIZE) if each.hypothesis]
        self.rescorer = self.rescorer.fitted(wholes, errors)
        again = zip(self._stretches(chunks), (best for _, best in measured), strict=True)
        return list(self._chosen(again, self.rescorer, 1, False))

    def _chosen(
        self, measured: Found, rescorer: Rescorer, nbest: int, lattices: bool
    ) -> Iterator[Transcript]:
        chosen = ((chunk, rescorer.choose([best])[0]) for chunk, best in measured)
        return map(self._finished, self._joined(chosen, nbest, lattices))

    def _finished(self, transcript: Transcript) -> Transcript:
        if not (best := transcript.hypothesis):
            return transcript
        if self._recipe.lm:
            best = with_evidence(best, lm=self.text_scorer.word_scores([word.word for word in best.words]))
        return replace(transcript, hypothesis=self.calibration.apply(best) if self.calibration else best)


def _measured(found: Found, rescorer: Rescorer, clips: Sequence[Samples]) -> Found:
    source = iter(found)
    while batch := list(itertools.islice(source, _STRETCHES_AT_ONCE)):
        lists = [Transcript(_audio_of(chunk), best) for chunk, best in batch]
        yield from zip((chunk for chunk, _ in batch), rescorer.measure(lists, None, clips), strict=True)


def _audio_of(chunk: Chunk) -> Utterance:
    utterance, end = chunk.utterance, chunk.start + chunk.seconds
    return replace(utterance, start=chunk.start, end=end, language=chunk.language or utterance.language)


def unbiased(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    return (chunk._replace(utterance=replace(chunk.utterance, phrases=())) for chunk in chunks)
