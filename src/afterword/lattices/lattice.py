"""The word lattice that users hold."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from afterword.compiled import Records
from afterword.errors import InputError
from afterword.fusion.phrases import PhraseList
from afterword.fusion.texts import UNBIASED, TextScorer
from afterword.fusion.weights import CTC_DEFAULTS, Weights, resolve
from afterword.lattices import graph, paths
from afterword.lattices.confusion import ConfusionNetwork, confusion_network
from afterword.lattices.expansion import expand
from afterword.lattices.graph import NO_WORD, Values
from afterword.lm.model import NgramModel
from afterword.records import Hypothesis, Scores, Word
from afterword.scoring.options import AnyNormalizer, ScoringOptions
from afterword.text.scripts import join_words

MARGIN = 12.0  # nats below the best path

_CONTEXT_SLACK = 20.0  # in the LM's nats: more than one context can gain on another
_CONTEXTS, _FEW_CONTEXTS = 256, 32  # at a node; in a lattice that is to be pruned anyway


class Origin(NamedTuple):
    """What Afterword knows of the lattices that it made, from which it chooses weights for another LM."""

    labels: str = ""  # the CTC model's: letters or subwords
    lm: str = ""  # its n-gram counts
    unknown_word: float = 0.0
    unknown_character: float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Lattice:
    """A path's total is the sum of acoustic + lm_weight * lm + length_weight + bias over its words."""

    words: Sequence[str]  # by id; the first is "", for arcs without a word
    arcs: Records  # as `graph` describes them; each is on a whole path
    times: Values  # of each node; NaN if unknown
    lm_weight: float = 1.0
    length_weight: float = 0.0
    id: str = ""
    origin: Origin = Origin()  # noqa: RUF009

    def nbest(self, count: int = 10) -> Hypothesis:
        """Return the best text, which holds the next best as its alternatives."""
        if count < 1:
            raise InputError(f"nbest must be 1 or more, not {count}")
        found = paths.distinct_paths(self.arcs, self._scores, len(self.times))
        best, *others = map(self._hypothesis, itertools.islice(found, count))
        return best._replace(alternatives=tuple(others))

    def oracle(
        self,
        reference: str,
        normalizer: AnyNormalizer = None,
        *,
        language: str | None = None,
        unit: str | None = None,
    ) -> Hypothesis:
        """Return a path with the fewest errors. Each of its words is normalized by itself."""
        tokenizer = ScoringOptions(normalizer, unit, language=language).tokenizer()
        units, (said,) = tokenizer.for_hypotheses(self.words), tokenizer([reference])
        return self._hypothesis(paths.nearest_path(self.arcs, len(self.times), units, said))

    def confusion_network(self, scale: float | None = None) -> ConfusionNetwork:
        """Paths weigh exp(scale * total)."""
        scores = self._scores * (self.scale if scale is None else scale)
        return confusion_network(self.arcs, scores, self.times, self.words)

    def pruned(self, margin: float) -> Self:
        """Keep the arcs of the paths within `margin` of the best."""
        if not margin >= 0:
            raise InputError(f"the margin is a distance below the best score, so 0 or more, not {margin}")
        arcs, times = graph.within(self.arcs, self._scores, self.times, margin)
        return replace(self, arcs=arcs, times=times)

    def rescored(self, lm: NgramModel, weights: Weights | None = None) -> Self:
        """Replace the LM scores. Of `weights`, the LM's four count."""
        return self.fused(_scorer_of(lm), self.weights_for(lm, weights or Weights()), UNBIASED, math.inf)

    def weights_for(self, lm: NgramModel | None, given: Weights) -> Weights:
        """Fill in the lattice's own weights, or for a new LM those of the search that made it."""
        origin, own = self.origin, {"lm": self.lm_weight, "length": self.length_weight}
        if lm and origin.lm == _name_of(lm):
            own |= {"unknown_word": origin.unknown_word, "unknown_character": origin.unknown_character}
        elif lm and origin.labels in CTC_DEFAULTS:
            return Weights(*resolve(given, lm.unknown_rate, CTC_DEFAULTS[origin.labels]))
        elif lm and not self.arcs["lm"].any():
            return given
        return replace(given, **{name: x for name, x in own.items() if getattr(given, name) is None})

    def fused(self, scorer: TextScorer, weights: Weights, called: PhraseList, margin: float) -> Self:
        fusion, spelled = scorer.spelled([word + " " for word in self.words], weights)
        lm, length, _, *unknown = fusion.weights
        origin = Origin(
            self.origin.labels, _name_of(scorer.fuser.lm), *((0.0, 0.0) if fusion.closed else unknown)
        )
        slack = min(margin, MARGIN) + _CONTEXT_SLACK * abs(lm)
        arcs, times = expand(
            self.arcs,
            self.times,
            fusion,
            spelled,
            called,
            slack,
            _CONTEXTS if margin == math.inf else _FEW_CONTEXTS,
        )
        return replace(
            self, arcs=arcs, times=times, lm_weight=lm, length_weight=length, origin=origin
        ).pruned(margin)

    @property
    def scale(self) -> float:
        """A hybrid system's LM weight is about 15, which makes up for acoustic scores that are too sharp."""
        return 1 / max(1.0, self.lm_weight)

    @functools.cached_property
    def _scores(self) -> Values:
        arcs = self.arcs
        scores: Values = arcs["acoustic"] + self.lm_weight * arcs["lm"] + arcs["bias"]
        scores += self.length_weight * (arcs["word"] != NO_WORD)
        return scores

    def _hypothesis(self, path: list[int]) -> Hypothesis:
        arcs = self.arcs[path]
        said = arcs[arcs["word"] != NO_WORD]
        texts = list(map(self.words.__getitem__, said["word"].tolist()))
        starts, ends = (self.times[said[side]].tolist() for side in ("source", "target"))
        acoustic, lm, bias = (float(arcs[name].sum()) for name in ("acoustic", "lm", "bias"))
        scores = Scores(float(self._scores[path].sum()), acoustic, lm, len(texts), bias, 0, 0)
        words = tuple(map(Word, texts, starts, ends, itertools.repeat(math.nan)))
        return Hypothesis(join_words(texts), words, scores)

    def __repr__(self) -> str:
        return f"Lattice(id={self.id!r}, nodes={len(self.times)}, arcs={len(self.arcs)})"


def in_series(lattices: Sequence[Lattice], name: str) -> Lattice:
    """Join lattices of the same weights, end to start."""
    words = {word: i for i, word in enumerate(dict.fromkeys(w for each in lattices for w in each.words))}
    parts, first = [], 0
    for each in lattices:
        parts.append(arcs := each.arcs.copy())
        arcs["word"] = np.array([words[word] for word in each.words])[arcs["word"]]
        arcs["source"] += first
        arcs["target"] += first
        first += len(each.times) - 1
    times = np.concatenate([*(each.times[:-1] for each in lattices), lattices[-1].times[-1:]])
    return replace(lattices[0], words=list(words), arcs=np.concatenate(parts), times=times, id=name)


def _name_of(lm: NgramModel | None) -> str:
    return "-".join(map(str, lm.counts)) if lm else ""


@functools.lru_cache(1)
def _scorer_of(lm: NgramModel) -> TextScorer:
    return TextScorer.of(lm)
