"""The CTC decoder that users call: labels, an LM and phrases in; hypotheses out."""

import copy
import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from afterword.errors import InputError, counted
from afterword.formats.files import PathLike
from afterword.fusion.fuser import Fuser, report_unspellable
from afterword.fusion.phrase_forms import Phrases, as_list, texts_of
from afterword.fusion.phrases import PhraseList
from afterword.fusion.spelling import Alphabet, label_texts, tabulate
from afterword.fusion.texts import TextScorer
from afterword.fusion.weights import CTC_DEFAULTS, Weights
from afterword.lattices.lattice import MARGIN, Lattice, Origin
from afterword.lm.model import NgramModel, load_lm
from afterword.metrics.counts import ErrorCounter
from afterword.metrics.false_alarms import Listed
from afterword.records import Hypothesis
from afterword.scoring.options import AnyNormalizer, ScoringOptions
from afterword.search import ctc
from afterword.search.frames import as_emissions, as_log_probs
from afterword.search.pruning import Pruning, check_nbest
from afterword.search.results import Surface
from afterword.search.session import NbestSession, Session
from afterword.search.stream import Stream
from afterword.search.tuning import Pool, tune_weights
from afterword.search.word_graph import word_graph
from afterword.text.normalizers import Tokenizer, as_texts
from afterword.threads import in_order

_BLANK_NAMES = ("<blank>", "<blk>", "<ctc_blank>", "<pad>", "[pad]", "<eps>", "<epsilon>", "", "∅", "_", "-")
_WIDEST_FOR_LATTICES = 128  # every token that is tried takes memory
_FEWEST_FRAMES, _MOST_FRAMES = 2048, 8192  # per compiled call: one to a few milliseconds of work


class CTCDecoder:
    """Prefix beam search over a CTC model's output. A decoder never changes, so threads can share one.

    `labels` has one entry per column of the output. `blank` is the blank's column, found by its name if not
    given. With a `vocabulary`, only its words and the phrases' are written. Without `sentences`, the LM
    scores no starts and ends. `frame_seconds` is the time between frames, for word times.
    """

    def __init__(
        self,
        labels: Sequence[str] | Mapping[str, int],
        blank: int | None = None,
        lm: NgramModel | PathLike | None = None,
        weights: Weights | None = None,
        phrases: Phrases | None = None,
        *,
        vocabulary: Iterable[str] | None = None,
        sentences: bool = True,
        beam: int | None = None,
        pruning: Pruning | None = None,
        frame_seconds: float = 0.02,
    ) -> None:
        if isinstance(labels, Mapping):  # a tokenizer's vocabulary, in no particular order
            if sorted(labels.values()) != list(range(len(labels))):
                raise InputError("a mapping of labels must give each its own column, from 0 up")
            labels = sorted(labels, key=labels.__getitem__)
        self.labels = tuple(labels)
        if not all(isinstance(label, str) for label in self.labels):
            raise InputError("labels must be texts, one per column of the model's output")
        self.blank = _find_blank(self.labels, blank)
        self.lm = None if lm is None else load_lm(lm)
        if not frame_seconds > 0:
            raise InputError(f"frame_seconds must be over 0, not {frame_seconds}")
        self.frame_seconds = frame_seconds
        self._texts = texts = label_texts(self.labels, self.blank)
        self._surface = Surface.of(texts)
        spelling, subwords = tabulate(texts), sum(len(text.strip()) > 1 for text in texts) * 2 > len(texts)
        self._kind = "subwords" if subwords else "letters"
        self._fuser = Fuser(
            spelling,
            Alphabet(spelling.symbols),
            CTC_DEFAULTS[self._kind],
            self.lm,
            phrases,
            vocabulary,
            sentences,
        )
        self._fusion = self._fuser.fusion(weights or Weights())
        # A wrong subword has many near rivals, and the LM next to never prefers a distant one.
        usual = Pruning(token_margin=5.0) if subwords else Pruning()
        self.pruning = pruning or (usual if vocabulary is None else usual.for_vocabulary())
        if beam is not None:
            self.pruning = replace(self.pruning, beam=beam)

    @property
    def weights(self) -> Weights:
        """The weights in use, defaults filled in."""
        return Weights(*self._fusion.weights)

    @property
    def phrases(self) -> Phrases:
        return self._fuser.phrases

    def with_weights(self, weights: Weights, pruning: Pruning | None = None) -> Self:
        """Return a decoder that shares everything with this one but the weights, and any new `pruning`."""
        other = copy.copy(self)
        other._fusion, other.pruning = self._fuser.fusion(weights), pruning or self.pruning
        return other

    def decode(self, log_probs: Any, phrases: Phrases | None = None, nbest: int = 1) -> Hypothesis:
        """Decode [frames, labels] log-probabilities or logits. `phrases` add to the decoder's own."""
        return self.decode_batch([log_probs], None if phrases is None else [phrases], 1, nbest)[0]

    def decode_batch(
        self,
        batch: Iterable[Any],
        phrases: Sequence[Phrases | PhraseList | None] | None = None,
        threads: int | None = None,
        nbest: int = 1,
    ) -> list[Hypothesis]:
        """Decode many utterances, with one phrase list each, on all cores unless `threads` says otherwise."""
        emissions = list(batch)
        if phrases is not None and len(phrases) != len(emissions):
            raise InputError(
                f"got {counted(len(phrases), 'phrase list')} for {counted(len(emissions), 'utterance')}. "
                "Give one list each, or give the decoder one list for all"
            )
        unspellable: list[str] = []

        def decode_part(part: range) -> list[Hypothesis]:
            lists = self._fuser.compile_each([None if phrases is None else phrases[i] for i in part])
            unspellable.extend(phrase for compiled in lists for phrase in compiled.unspellable)
            session = self._session(nbest, part.start if len(emissions) > 1 else None)
            return session.run([emissions[i] for i in part], lists, finish=True)

        decoded = list(in_order(decode_part, _split(emissions), threads))
        report_unspellable(unspellable)
        return [hypothesis for part in decoded for hypothesis in part]

    def stream(self, phrases: Phrases | None = None, nbest: int = 1, start: float = 0.0) -> Stream:
        """Begin an utterance whose emissions arrive in chunks. `start` is its first frame's time."""
        compiled = self._fuser.compile(phrases)
        report_unspellable(compiled.unspellable)
        return Stream(self._session(nbest, None), compiled, start)

    def lattice(
        self, log_probs: Any, phrases: Phrases | None = None, margin: float = MARGIN, start: float = 0.0
    ) -> Lattice:
        """Return the words that the search weighed, on paths within `margin` nats of the best."""
        logps, called = as_log_probs(log_probs, len(self.labels)), self._fuser.compile(phrases)
        report_unspellable(called.unspellable)
        settings = self._settings(1)._replace(
            recombine=not math.isinf(self.pruning.threshold), keep_links=True
        )
        if settings.recombine:
            settings = settings._replace(beam=min(settings.beam, _WIDEST_FOR_LATTICES))
        session = Session(self._fusion, settings, self._surface, self._fuser, self.frame_seconds, None)
        session.run([logps], [called], finish=True)
        graph = word_graph(session.links, logps, self._texts, self.blank, self.frame_seconds, start)
        return replace(graph, origin=Origin(self._kind)).fused(self.text_scorer, self.weights, called, margin)

    @property
    def text_scorer(self) -> TextScorer:
        return TextScorer(self._fuser)

    def tune(
        self,
        log_probs: Iterable[Any],
        references: Sequence[str],
        phrases: Sequence[Phrases | None] | None = None,
        *,
        normalizer: AnyNormalizer = None,
        language: str | None = None,
        unit: str | None = None,
        threads: int | None = None,
    ) -> Self:
        """Return a new decoder whose weights make the fewest errors here. A false alarm counts double."""
        tokenizer = ScoringOptions(normalizer, unit, language=language).tokenizer()
        return self.tuned(log_probs, references, phrases, tokenizer, threads)[0]

    def tuned(
        self,
        log_probs: Iterable[Any],
        references: Sequence[str],
        phrases: Sequence[Phrases | None] | None,
        tokenizer: Tokenizer,
        threads: int | None = None,
    ) -> tuple[Self, Pool]:
        """The same, with every hypothesis that was weighed."""
        emissions = [as_emissions(scores, len(self.labels)) for scores in log_probs]
        if len(emissions) != len(references) or not emissions:
            raise InputError(f"got {len(emissions)} emissions and {len(references)} references to tune on")
        own = [as_list(each) for each in phrases or ()]
        lists = None if phrases is None else self._fuser.compile_each(own)
        report_unspellable([phrase for compiled in lists or () for phrase in compiled.unspellable])
        quiet = None if lists is None else [compiled._replace(unspellable=()) for compiled in lists]

        def decode(weights: Weights, nbest: int) -> list[Hypothesis]:
            return self.with_weights(weights).decode_batch(emissions, quiet, threads, nbest)

        listed = Listed(tokenizer, texts_of(self.phrases), list(map(texts_of, own)))
        pool = Pool(ErrorCounter(as_texts(references), tokenizer, listed))
        bias = bool(self.phrases) or any(own)
        found = tune_weights(decode, pool, self.weights, self._fuser.resolve, lm=bool(self.lm), bias=bias)
        return self.with_weights(found), pool

    def _settings(self, nbest: int) -> ctc.Settings:
        check_nbest(nbest)
        pruning = self.pruning
        return ctc.Settings(
            self.blank,
            int(pruning.beam),
            float(pruning.threshold),
            float(pruning.token_margin),
            float(max(pruning.phrase_margin, pruning.token_margin)),
            int(nbest),
            recombine=False,
        )

    def _session(self, nbest: int, first_utterance: int | None) -> Session | NbestSession:
        settings = self._settings(nbest)
        shared = self._surface, self._fuser, self.frame_seconds, first_utterance
        if math.isinf(self.pruning.threshold):
            return Session(self._fusion, settings, *shared)
        best = Session(self._fusion, settings._replace(nbest=1, recombine=True), *shared)
        return best if nbest == 1 else NbestSession(best, Session(self._fusion, settings, *shared), nbest)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))  # `__reduce__` would compile everything again
        other.__dict__.update(self.__dict__)
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        fuser = self._fuser
        build = functools.partial(
            type(self),
            vocabulary=fuser.vocabulary,
            sentences=fuser.sentences,
            pruning=self.pruning,
            frame_seconds=self.frame_seconds,
        )
        return build, (self.labels, self.blank, self.lm, self.weights, self.phrases)


def _find_blank(labels: Sequence[str], blank: int | None) -> int:
    if blank is None:
        names = [label.lower() for label in labels]
        blank = next((names.index(name) for name in _BLANK_NAMES if name in names), None)
        if blank is None:
            raise InputError(
                "no label is named like a blank (<pad>, <blank> or ''). Give its index as blank="
            )
    if not -len(labels) <= blank < len(labels):
        raise InputError(f"blank is {blank}, but there are {len(labels)} labels. The blank needs a label too")
    return int(blank) % len(labels)


def _split(emissions: Sequence[Any]) -> list[range]:
    """Cut a batch into enough parts for threads to finish together, each long enough to hide the GIL."""
    lengths = list(map(operator.length_hint, emissions))
    size = min(max(sum(lengths) // 32, _FEWEST_FRAMES), _MOST_FRAMES)
    parts, first, frames = [], 0, 0
    for end, length in enumerate(lengths, 1):
        frames += length
        if frames >= size or end == len(emissions):
            parts.append(range(first, end))
            first, frames = end, 0
    return parts
