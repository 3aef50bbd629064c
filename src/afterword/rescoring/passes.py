"""Tuning and running a rescorer on a whole set of lists, or of lattices."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from afterword.fusion.texts import UNBIASED, TextScorer
from afterword.fusion.weights import Weights
from afterword.lattices.lattice import Lattice
from afterword.metrics.counts import ErrorCounter
from afterword.progress import Progress
from afterword.records import Hypothesis, Transcript, Utterance
from afterword.rescoring.rescorer import Rescorer

_UNKNOWN = ("unknown_word", "unknown_character")
_TUNING_LIST = 30


class ListPass:
    def __init__(self, rescorer: Rescorer, scale: float | None, progress: Progress) -> None:
        """A `scale` that is given is not tuned."""
        self.rescorer = rescorer.with_weights(rescorer.stage.weights, scale)
        self._scale, self._progress = scale, progress

    @property
    def weights(self) -> Weights:
        return self.rescorer.weights

    def tune(self, lists: Sequence[Transcript], errors: ErrorCounter) -> list[Transcript]:
        """Fit the weights, and return what they make of these lists."""
        measured = self.rescorer.measure(lists, self._progress)
        tuned = self.rescorer.fitted(measured, errors)
        self.rescorer = tuned.with_weights(tuned.weights, self._scale)
        return with_hypotheses(lists, self.rescorer.choose(measured))

    def rescore(self, lists: Sequence[Transcript]) -> list[Transcript]:
        return with_hypotheses(lists, self.rescorer.rescore(lists, self._progress))


class LatticePass(ListPass):
    """The n-gram model goes over all of a lattice's paths. The rest of a rescorer sees its best texts."""

    def __init__(
        self,
        rescorer: Rescorer,
        scorer: TextScorer | None,
        given: Weights,
        example: Lattice,
        depth: int,
        scale: float | None,
        progress: Progress,
    ) -> None:
        """`rescorer` has no n-gram model. Weights that are not `given` start as those of `example`."""
        own = Weights(given.lm, given.length, None, given.unknown_word, given.unknown_character)
        own = example.weights_for(scorer.fuser.lm if scorer else None, own)
        self._own = scorer.fuser.resolve(own) if scorer else own
        self._scorer, self._given, self._depth = scorer, given, depth
        # The lattices' weights are tuned as changes to their lists' totals, so a given one allows no change.
        fixed = {
            name: None if x is None else 0.0 for name, x in (("first_lm", given.lm), ("length", given.length))
        }
        self._untuned = rescorer.with_weights(replace(rescorer.stage.weights, **fixed), example.scale)
        super().__init__(self._untuned, scale, progress)

    @property
    def weights(self) -> Weights:
        listed, own = self.rescorer.weights, {name: getattr(self._own, name) for name in ("lm", *_UNKNOWN)}
        return replace(
            listed, **own, length=round((self._own.length or 0) + (listed.length or 0), 6), first_lm=None
        )

    def tune(self, lists: Sequence[Transcript], errors: ErrorCounter) -> list[Transcript]:
        for _ in range(1 if self.rescorer.stage.neural_lm else 2):
            self.rescorer = self._untuned
            found = super().tune(self._lists(lists, _TUNING_LIST), errors)
            old, change = self._own, self.rescorer.weights
            lm = max(0.0, (old.lm or 0) - (change.first_lm or 0))
            # The cost of unknown words is part of a lattice's LM score, so it follows that weight.
            factors = {
                name: lm / (old.lm or 1) if getattr(self._given, name) is None else 1 for name in _UNKNOWN
            }
            unknown = (round((getattr(old, name) or 0) * factor, 4) for name, factor in factors.items())
            self._own = Weights(
                round(lm, 4), round((old.length or 0) + (change.length or 0), 4), None, *unknown
            )
            self.rescorer = self.rescorer.with_weights(replace(change, first_lm=0.0, length=0.0))
        return found

    def rescore(self, lists: Sequence[Transcript]) -> list[Transcript]:
        found, stage = super().rescore(self._lists(lists, self._depth)), self.rescorer.stage
        if stage.mbr and not (stage.neural_lm or stage.source_lm):
            return [_consensus(each, stage.scale) for each in found]
        return found

    def _lists(self, lists: Sequence[Transcript], depth: int) -> list[Transcript]:
        return lists_of((self._rescored(each.lattice) for each in lists if each.lattice), depth)

    def _rescored(self, lattice: Lattice) -> Lattice:
        if self._scorer:
            return lattice.fused(self._scorer, self._own, UNBIASED, math.inf)
        return replace(lattice, lm_weight=self._own.lm or 0.0, length_weight=self._own.length or 0.0)


def lists_of(lattices: Iterable[Lattice], depth: int) -> list[Transcript]:
    return [Transcript(Utterance(each.id), each.nbest(depth), None, each) for each in lattices]


def with_hypotheses(lists: Sequence[Transcript], hypotheses: Sequence[Hypothesis]) -> list[Transcript]:
    return [
        Transcript(old.utterance, new, None, old.lattice) for old, new in zip(lists, hypotheses, strict=True)
    ]


def _consensus(listed: Transcript, scale: float) -> Transcript:
    """Put the text of each slot's likeliest word first, and the slots in a column."""
    assert listed.lattice
    network = listed.lattice.confusion_network(scale)
    nearest = next((each for each in listed.nbest if each.text == network.text), listed.nbest[0])
    others = tuple(each for each in listed.nbest if each.text != network.text)
    slots = [
        {"words": {word: round(p, 5) for word, p in choices}}
        | ({} if math.isnan(start + end) else {"start": start, "end": end})
        for start, end, choices in network.slots
    ]
    best = Hypothesis(network.text, network.words, nearest.scores, others)
    return replace(listed, utterance=replace(listed.utterance, columns={"slots": slots}), hypothesis=best)
