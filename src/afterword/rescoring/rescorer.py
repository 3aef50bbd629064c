"""The second pass that users call: n-best lists in, the same lists in a better order out."""

import functools
import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from afterword.audio import Samples
from afterword.errors import InputError, counted, needs_extra, some
from afterword.formats.files import PathLike
from afterword.formats.nbest import as_transcripts
from afterword.fusion.spoken_forms import without_doses
from afterword.fusion.texts import TextScorer
from afterword.fusion.weights import Weights
from afterword.lm.model import NgramModel, load_lm
from afterword.metrics.counts import ErrorCounter
from afterword.models import model_name
from afterword.progress import Progress
from afterword.records import Hypothesis, Scores, Transcript
from afterword.rescoring import formula
from afterword.rescoring.choosing import choose
from afterword.rescoring.formula import TERMS
from afterword.scoring.options import AnyNormalizer, ScoringOptions
from afterword.search.joining import NOTHING
from afterword.text.folding import fold_lines
from afterword.text.normalizers import as_texts
from afterword.text.prose import as_prose
from afterword.threads import slices

if TYPE_CHECKING:
    from afterword.models.second_pass import SecondPass
    from afterword.models.text_lm import TextLM

_NEURAL_LM, _SECOND_PASS, _SOURCE_SHARE = 0.3, 1.0, 0.5  # default weights; the last is of the LMs'
_WORD_COST = 2.0  # what a neural LM's weight adds to the length reward
_MOSTLY_UNKNOWN, _ENOUGH_WORDS = 0.95, 100


@dataclass(frozen=True)
class Stage:
    """A second pass, as a recipe holds it. The fields are `Rescorer`'s arguments."""

    lm: NgramModel | None = None
    neural_lm: str | None = None
    source_lm: NgramModel | None = None
    second_pass: str | None = None
    weights: Weights = field(default_factory=Weights)
    scale: float = 1.0
    mbr: bool = False


class Rescorer:
    """Adds weighted scores to a first pass's totals. A rescorer never changes, so threads can share one.

    `neural_lm` is a causal LM, and `second_pass` an attention recognizer that hears each list's audio.
    `source_lm` is subtracted. Totals times `scale` are taken as log-probabilities. With `mbr` the winner is
    the text with the fewest expected word errors.
    """

    def __init__(
        self,
        lm: NgramModel | PathLike | None = None,
        *,
        neural_lm: PathLike | None = None,
        source_lm: NgramModel | PathLike | None = None,
        second_pass: PathLike | None = None,
        weights: Weights | None = None,
        scale: float = 1.0,
        mbr: bool = False,
        language: str | None = None,
        device: str = "auto",
    ) -> None:
        if not isinstance(weights, Weights | None):
            raise InputError("give the weights as aw.Weights(lm=0.5, ...)")
        if not (isinstance(scale, numbers.Real) and 0 < scale < math.inf):
            raise InputError(f"the scale must be over 0, not {scale!r}")
        ours, source = (None if each is None else load_lm(each) for each in (lm, source_lm))
        neural, second = (None if name is None else model_name(name) for name in (neural_lm, second_pass))
        self.stage: Stage = Stage(ours, neural, source, second, weights or Weights(), scale, mbr)
        self.language: str | None = language
        self._device: str = device
        self._ngram: TextScorer = TextScorer.of(ours)
        self._source: TextScorer | None = source and TextScorer.of(source)
        self._neural: TextLM | None = None
        self.listener: SecondPass | None = None
        if given := [n for n, x in vars(self.stage.weights).items() if x and n not in self._usable]:
            raise InputError(f"there is nothing for the weight {some(given)} to weigh. Leave it out")
        if neural or second:
            with needs_extra("models"):
                from afterword.models import second_pass as listening
                from afterword.models import text_lm
            self._neural = text_lm.TextLM(neural, device) if neural else None
            self.listener = listening.SecondPass(second, device) if second else None
            if self.listener:
                self.listener.languages.code(language)

    @functools.cached_property
    def weights(self) -> Weights:
        """The weights in use, defaults filled in."""
        stage, given = self.stage, self.stage.weights
        own = self._ngram.fuser.resolve(replace(given, length=None))
        neural = (_NEURAL_LM if given.neural_lm is None else given.neural_lm) if stage.neural_lm else 0.0
        lms = (own.lm or 0.0) + neural
        defaults = vars(own) | {
            "neural_lm": neural,
            "second_pass": _SECOND_PASS,
            "source_lm": _SOURCE_SHARE * lms,
        }
        defaults["length"] += _WORD_COST * neural
        chosen = {name: defaults[name] if (x := getattr(given, name)) is None else x for name in self._usable}
        return Weights(**{name: round(x or 0.0, 6) for name, x in chosen.items()})

    @property
    def used_stage(self) -> Stage:
        """The stage with its weights filled in, and without a neural model that has none."""
        unused: dict[str, Any] = {
            name: None for name in ("neural_lm", "second_pass") if not getattr(self.weights, name)
        }
        return replace(self.stage, weights=self.weights, **unused)

    def rescore(self, lists: Iterable[Any], progress: Progress | None = None) -> list[Hypothesis]:
        """Each list is a `Transcript`, a `Hypothesis`, or pairs of text and score."""
        return self.choose(self._checked(self.measure(as_transcripts(lists), progress)))

    def tune(
        self,
        lists: Iterable[Any],
        references: Sequence[str],
        *,
        normalizer: AnyNormalizer = None,
        language: str | None = None,
        unit: str | None = None,
    ) -> Self:
        """Return a rescorer with the scale, and the weights that were not given, fitted to these lists."""
        given, texts = as_transcripts(lists), as_texts(references)
        if len(given) != len(texts) or not given:
            raise InputError(
                f"got {counted(len(given), 'list')} and {counted(len(texts), 'reference')} to tune on"
            )
        tokenizer = ScoringOptions(normalizer, unit, language=language or self.language).tokenizer()
        return self.fitted(self.measure(given), ErrorCounter(texts, tokenizer))

    def fitted(self, measured: Sequence[Hypothesis], errors: ErrorCounter) -> Self:
        given = self.stage.weights
        free = [name for name in self._usable if getattr(given, name) is None]
        return self.with_weights(*formula.tune(self._checked(measured), errors, self.weights, free))

    def with_weights(self, weights: Weights, scale: float | None = None) -> Self:
        """Return a rescorer that shares its models with this one."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        other.__dict__.pop("weights", None)
        other.stage = replace(self.stage, weights=weights, scale=scale or self.stage.scale)
        return other

    def measure(
        self, lists: Sequence[Transcript], progress: Progress | None = None, clips: Sequence[Samples] = ()
    ) -> list[Hypothesis]:
        """Fill in the score parts, and leave the totals. `clips` stand in for the lists' audio files."""
        progress, nbests = progress or Progress(), [each.nbest or (NOTHING,) for each in lists]
        flat = list(itertools.chain.from_iterable(nbests))
        texts = [each.text for each in flat]
        columns: dict[str, Any] = dict(
            zip(Scores._fields, zip(*(each.scores for each in flat), strict=True), strict=False)
        )
        parts = self._ngram.parts(texts)
        columns |= {"first_lm": columns.get("lm", ()), "words": parts["words"].astype(np.int64).tolist()}
        if self.stage.lm:
            columns["lm"] = parts["lm"].tolist()
            columns |= {
                name: parts[name].astype(np.int64).tolist()
                for name in ("unknown_words", "unknown_characters")
            }
        if self._source:
            columns["source_lm"] = self._source.parts(texts)["lm"].tolist()
        if self._neural:
            prose = [
                self._prose(each, _with_one_dose([one.text for one in nbest]))
                for each, nbest in zip(lists, nbests, strict=True)
            ]
            columns["neural_lm"] = self._neural.score(list(itertools.chain(*prose)), progress).tolist()
        if self.listener:
            heard = self.listen(lists, [[one.text for one in nbest] for nbest in nbests], progress, clips)
            columns["second_pass"] = np.concatenate([[], *heard]).tolist()
        scores = map(Scores, *(columns.get(name, ()) for name in Scores._fields))
        measured = (
            Hypothesis(old.text, old.words, new, (), old.evidence)
            for old, new in zip(flat, scores, strict=True)
        )
        return [
            next(measured)._replace(alternatives=tuple(itertools.islice(measured, len(each) - 1)))
            for each in nbests
        ]

    def choose(self, measured: Sequence[Hypothesis]) -> list[Hypothesis]:
        scores = [each.scores for best in measured for each in (best, *best.alternatives)]
        totals, stage = iter(formula.totals_of(scores, self.weights).tolist()), self.stage
        return [
            choose(best, list(itertools.islice(totals, 1 + len(best.alternatives))), stage.scale, stage.mbr)
            for best in measured
        ]

    def listen(
        self,
        lists: Sequence[Transcript],
        texts: Sequence[Sequence[str]],
        progress: Progress,
        clips: Sequence[Samples] = (),
    ) -> list[NDArray[np.float64]]:
        """Score each list's `texts` against its audio. One text alone is not worth hearing, and scores 0."""
        from afterword.models.second_pass import Question

        assert self.listener
        scores = [np.zeros(len(each)) for each in texts]
        open_ = [i for i, each in enumerate(texts) if len(set(each)) > 1]
        progress.begin_counting(f"Listening with {self.listener.name}", len(open_))
        for batch in (open_[part] for part in slices(len(open_), self.listener.batch_size)):
            asked = [
                Question(lists[i].utterance, self._prose(lists[i], texts[i]), clips[i] if clips else None)
                for i in batch
            ]
            for i, found in zip(batch, self.listener.score(asked, self.language), strict=True):
                scores[i] = found
            progress.advance(len(batch))
        return scores

    def _checked(self, measured: Sequence[Hypothesis]) -> Sequence[Hypothesis]:
        unknown, words = (
            sum(getattr(each.scores, name) for each in measured) for name in ("unknown_words", "words")
        )
        if self.stage.lm and words >= _ENOUGH_WORDS and unknown > _MOSTLY_UNKNOWN * words:
            raise InputError(
                f"the language model lacks {unknown / words:.0%} of the lists' words. "
                "Use a model of words or characters in their language, not of tokens"
            )
        return measured

    def _prose(self, of: Transcript, texts: Sequence[str]) -> list[str]:
        return [as_prose(text, self.language or of.utterance.language) for text in texts]

    @property
    def _usable(self) -> list[str]:
        stage = self.stage
        needs = dict.fromkeys(("lm", "unknown_word", "unknown_character"), stage.lm) | {
            name: getattr(stage, name) for name in ("neural_lm", "source_lm", "second_pass")
        }
        return [name for name in TERMS if needs.get(name, True)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process loads the models for itself."""
        return functools.partial(
            type(self), **vars(self.stage), language=self.language, device=self._device
        ), ()


def _with_one_dose(texts: Sequence[str]) -> list[str]:
    """An LM must prefer no dose to another, so texts that differ only in those are scored as the first."""
    firsts: dict[str, str] = {}
    lines = fold_lines([" ".join(text.split()) for text in texts])
    return [
        text if (shared := without_doses(line)) == line else firsts.setdefault(shared, text)
        for text, line in zip(texts, lines, strict=True)
    ]
