"""Beam search for attention models, a token at a time."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.errors import warn
from afterword.fusion.weights import ATTENTION, SHORTFALL_WEIGHT
from afterword.records import Chunk
from afterword.search.loops import Tokens, loop_entry, stutters
from afterword.search.token_times import time_tokens
from afterword.search.tree import CLAUSE_WORDS, Tree, best_texts, joined, ranks, total, variant_of

# Stopping spares the cost of all that is still to be said, so only the model may choose when.
_END_MARGIN = 1.5
_CLAUSE_LETTERS = 12  # so that a name can still replace the short words that it was heard as


class AttentionSearch:
    """One batch's search. An utterance that falls into a loop is given up, and noted in `loops`.

    Searching again with those as `barred` takes another way at the loop's entry, and allows no other loop.
    """

    def __init__(
        self, tree: Tree, chunks: Sequence[Chunk], nbest: int, barred: Sequence[Tokens] = ()
    ) -> None:
        self._tree, self._chunks, self._nbest, self._barred = tree, chunks, nbest, barred
        self._speech = [chunk.speech_seconds(0.1) for chunk in chunks]
        self._enough = max(nbest, math.ceil(min(tree.pruning.beam * tree.pruning.patience, 1e9)))
        self._lineage: list[tuple[int, ...]] = [(i,) for i in range(len(chunks))]  # by prefix: those up to it
        self._tokens: list[Tokens] = [()] * len(chunks)  # by prefix
        self._variants: dict[int, tuple[float, int]] = {}  # the best total so far, and its prefix
        self._ended: list[Records] = []
        self._ended_texts: dict[int, set[int]] = defaultdict(set)
        self._best_ended = np.full(len(chunks), -np.inf)
        self._own_best_ended = self._best_ended.copy()
        self.loops: dict[int, Tokens] = {}

    def run(self, most_tokens: int, frame_seconds: float) -> tuple[Records, list[Records]]:
        """Return each utterance's best texts and their paths."""
        tree, live = self._tree, self._tree.roots()
        for length in range(most_tokens + 1):
            proposals = tree.propose(live, np.zeros(len(live), np.int64))
            self._end(tree.pause(live, proposals, math.inf if tree.exact else _END_MARGIN)[0])
            if length == most_tokens:
                self._cut_off(live[:0] if tree.exact else live, most_tokens)
                break
            following = self._choose(tree.grow(live, proposals)[0])
            stuck = np.isinf(self._best_ended)  # at a barred loop, with no other way on
            stuck[[*following["utterance"], *self.loops]] = False
            self._end(live.compress(stuck[live["utterance"]]))
            if not len(live := following):
                break
            self._commit(live)
        ended = joined(tree.roots()[:0], *self._ended)
        ended = ended.compress(~np.isin(ended["utterance"], list(self.loops)))
        best = best_texts(ended if tree.exact else _without_omissions(ended), self._nbest)
        paths = tree.paths(best)
        for path, prefix, utterance in zip(paths, best["prefix"], best["utterance"].tolist(), strict=True):
            frames = max(1, int(self._chunks[utterance].seconds / frame_seconds))
            attention = tree.stepper.attention(utterance, np.array(self._lineage[prefix]), frames)
            time_tokens(path, attention, self._chunks[utterance].speech, frames)
        return best, paths

    def _choose(self, grown: Records) -> Records:
        tree = self._tree
        if not tree.exact:
            own, utterance = _own_score(grown), grown["utterance"]
            grown["anchor"] = (ranks(utterance, own) == 0) & (own > self._own_best_ended[utterance])
            grown = tree.survivors(tree.distinct(grown), 3 * tree.pruning.beam)
            grown = self._without_loops(grown)
            if tree.pruning.beam > 1:
                grown = self._without_variants(grown)
        return self._unsettled(tree.survivors(grown, tree.pruning.beam))

    def _commit(self, live: Records) -> None:
        parents, tokens = live["prefix"].tolist(), live["last"]["token"].tolist()
        self._tree.commit(live)
        prefixes = live["prefix"].tolist()
        self._lineage += [
            (*self._lineage[parent], prefix) for parent, prefix in zip(parents, prefixes, strict=True)
        ]
        self._tokens += [
            (*self._tokens[parent], token) for parent, token in zip(parents, tokens, strict=True)
        ]
        scores = zip(total(live).tolist(), prefixes, strict=True)
        self._variants.update(zip(variant_of(live).tolist(), scores, strict=True))

    def _end(self, ended: Records) -> None:
        if len(ended):
            self._ended.append(self._tree.finish(ended))
            np.maximum.at(self._best_ended, ended["utterance"], total(ended))
            np.maximum.at(self._own_best_ended, ended["utterance"], _own_score(ended))
            for utterance, text in zip(
                ended["utterance"].tolist(), ended["fused"]["text"].tolist(), strict=True
            ):
                self._ended_texts[utterance].add(text)

    def _cut_off(self, live: Records, most_tokens: int) -> None:
        """End what is still going at the model's limit. A text that stopped early would lose more."""
        for utterance in np.unique(live["utterance"][total(live) > self._best_ended[live["utterance"]]]):
            chunk = self._chunks[utterance]
            warn(
                f"The text of {chunk.utterance.id!r} reached the model's limit of {most_tokens} tokens, "
                f"so words before {chunk.start + chunk.seconds:.0f} s may be missing."
            )
        self._end(live)

    def _without_loops(self, grown: Records) -> Records:
        kept = np.ones(len(grown), np.bool_)
        columns = grown["utterance"], grown["prefix"], grown["last"]["token"], grown["fused"]["letters"]
        for i, (utterance, parent, token, letters) in enumerate(np.column_stack(columns).tolist()):
            tokens = (*self._tokens[parent], token)
            entry = loop_entry(tokens, letters, self._speech[utterance])
            if self._barred:
                kept[i] = not (entry or tokens == self._barred[utterance] or stutters(tokens))
            elif entry:
                self.loops.setdefault(utterance, entry)
        return grown.compress(kept & ~np.isin(grown["utterance"], list(self.loops)))

    def _without_variants(self, grown: Records) -> Records:
        """With one more comma the same words arrive a step later. Only the better spelling goes on."""
        beaten, kept = set(), np.ones(len(grown), np.bool_)
        for i, (variant, score) in enumerate(
            zip(variant_of(grown).tolist(), total(grown).tolist(), strict=True)
        ):
            if earlier := self._variants.get(variant):
                kept[i] = score > earlier[0]
                if kept[i]:
                    beaten.add(earlier[1])
        if beaten:
            kept &= [beaten.isdisjoint(self._lineage[prefix]) for prefix in grown["prefix"].tolist()]
        return grown.compress(kept | grown["anchor"])

    def _unsettled(self, live: Records) -> Records:
        """Drop an utterance once enough texts have ended, and none that goes on is better."""
        utterance, totals = live["utterance"], total(live)
        leading = np.bincount(utterance, totals > self._best_ended[utterance], len(self._chunks)) > 0
        too_few = np.array([len(self._ended_texts[i]) < self._enough for i in range(len(self._chunks))])
        hopeful = totals >= self._best_ended[utterance] - self._tree.pruning.threshold
        return live.compress((leading | too_few)[utterance] & hopeful | live["anchor"])


def _own_score(hypotheses: Records) -> NDArray[np.float64]:
    """The score that a plain search gives."""
    reward = (
        ATTENTION.no_lm.length * hypotheses["fused"]["words"] - SHORTFALL_WEIGHT * hypotheses["shortfall"]
    )
    scores: NDArray[np.float64] = hypotheses["acoustic"] + reward
    return scores


def _without_omissions(ended: Records) -> Records:
    """Drop what is a clause shorter than the model's own choice. An LM charges for every word, most for those
    that it lacks, and an attention model can pass over speech at little cost.
    """
    utterance, fused = ended["utterance"], ended["fused"]
    choices = np.flatnonzero(ranks(utterance, _own_score(ended)) == 0)
    choices = choices[np.argsort(utterance[choices])]
    own = fused[choices[np.searchsorted(utterance[choices], utterance)]]
    shorter = (fused["words"] + CLAUSE_WORDS <= own["words"]) & (
        fused["letters"] + _CLAUSE_LETTERS <= own["letters"]
    )
    return ended.compress(~shorter)
