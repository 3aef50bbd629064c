"""What the transducer and attention searches share: hypotheses, how they grow, and which of them survive.

Hypotheses are rows of one array for the whole batch, so each step is a few array operations.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.fusion.advance import Fusion
from afterword.fusion.batched import END_OF_TEXT, FUSED, Characters, addresses, advance_each, begin
from afterword.fusion.phrases import PhraseList
from afterword.search.beam import LINK, NO_LINK
from afterword.search.protocols import Indices, LogProbs, Proposals, Stepper, TokenLM
from afterword.search.pruning import MAX_BEAM, Pruning

_TOKEN = np.dtype([*LINK.descr, ("entropy", "<f4")])  # of the step that chose it
HYPOTHESIS = np.dtype(
    [
        ("fused", FUSED),
        ("source", FUSED),  # the same for the source-domain LM
        *((name, "<f8") for name in ("acoustic", "ilm", "neural_lm", "shortfall", "bonus")),
        ("tokens", "<u8"),  # a hash of the utterance's number and all tokens
        ("spelling", "<u8"),  # a hash of the last word's tokens
        ("utterance", "<i8"),
        ("position", "<i8"),  # how far into the audio, for a transducer
        ("prefix", "<i8"),
        ("last", _TOKEN),  # the last token if `fresh`; its link leads to those before
        ("anchor_words", "<i8"),  # the words that the anchor had when this one last wrote a letter
        ("spoken_by", "<f8"),  # the frame by which the fastest speaker would have said its words
        ("anchor", "?"),  # the model's own choice, which is never pruned
        ("fresh", "?"),  # the model has not seen the last token, and `prefix` is without it
    ],
    align=True,
)

CLAUSE_WORDS = 3

_MIX = np.uint64(0x9E3779B97F4A7C15)
_FEWEST_TOKENS, _TOKENS_FOR_PHRASES = 16, 64  # proposed at each step
# On unclear audio the likeliest text is a word or two. A length reward to cure it would invent words.
_SLOW_SPEECH = 1.5  # words a second
_WORD_LETTERS = 4.5  # so that languages of long words are not taken for slow


class Knowledge(NamedTuple):
    """All that is added to the model's own scores."""

    characters: Characters
    fusion: Fusion
    source: Fusion | None
    called: Sequence[PhraseList]  # one for each utterance
    token_lms: Mapping[str, tuple[TokenLM, float]]  # by field of HYPOTHESIS, with the signed weight
    speech_seconds: NDArray[np.float64]  # of each utterance
    shortfall_weight: float


class Tree:
    """One batch's prefixes and back-pointers."""

    def __init__(self, stepper: Stepper, knowledge: Knowledge, pruning: Pruning, end: int) -> None:
        self.stepper, self.pruning, self.end, self._knowledge = stepper, pruning, end, knowledge
        self.exact = math.isinf(pruning.threshold) and pruning.beam == MAX_BEAM  # so no safeguards
        self._called = addresses(knowledge.called)
        self._prefixes = {i + 1: i for i in range(len(self._called))}  # by hash of tokens
        self._links: list[Records] = [np.zeros(0, _TOKEN)]
        self._link_count = 0
        fusion = knowledge.fusion
        biased = fusion.weights.bias > 0 and (len(fusion.listed) or self._called["nodes"].any())
        wanted = max(2 * pruning.beam, _TOKENS_FOR_PHRASES if biased else _FEWEST_TOKENS)
        self._count = 1 if pruning.beam == 1 else min(wanted, len(knowledge.characters.starts) - 1)

    def roots(self) -> Records:
        roots = np.zeros(len(self._called), HYPOTHESIS)
        roots["utterance"] = roots["prefix"] = np.arange(len(roots))
        roots["tokens"], roots["last"]["link"] = roots["utterance"] + 1, NO_LINK
        for name, fusion in (("fused", self._knowledge.fusion), ("source", self._knowledge.source)):
            if fusion:
                begin(fusion, fused := np.zeros(len(roots), FUSED))
                roots[name] = fused
        return roots

    def commit(self, hypotheses: Records) -> None:
        """Show the models each fresh token. A prefix that they know is not computed again."""
        fresh = np.flatnonzero(hypotheses["fresh"])
        if not len(fresh):
            return
        known, new, prefixes = self._prefixes, [], []
        for row, tokens in zip(fresh.tolist(), hypotheses["tokens"][fresh].tolist(), strict=True):
            if tokens not in known:
                known[tokens] = len(known)
                new.append(row)
            prefixes.append(known[tokens])
        if new:
            parents, last = hypotheses["prefix"][new], hypotheses["last"]["token"][new].astype(np.int64)
            self.stepper.extend(parents, last)
            for lm, _ in self._knowledge.token_lms.values():
                lm.extend(parents, last)
        self._links.append(hypotheses["last"][fresh])
        hypotheses["last"]["link"][fresh] = self._link_count + np.arange(len(fresh))
        self._link_count += len(fresh)
        hypotheses["prefix"][fresh], hypotheses["fresh"] = prefixes, False

    def propose(self, hypotheses: Records, frames: Indices) -> Proposals:
        return self.stepper.propose(hypotheses["prefix"], hypotheses["utterance"], frames, self._count)

    def grow(self, parents: Records, proposals: Proposals) -> tuple[Records, Indices]:
        """Return the hypotheses followed by their likely labels, and the row of each one's parent."""
        pruning, gaps = self.pruning, proposals.logps[:, :1] - proposals.logps
        margin = max(pruning.token_margin, pruning.phrase_margin)
        rows, columns = np.nonzero((gaps <= margin) & (gaps < np.inf) & (proposals.tokens != self.end))
        tokens, before = proposals.tokens[rows, columns], parents["fused"]
        fused = self._advance(self._knowledge.fusion, before.take(rows), parents["utterance"][rows], tokens)
        earns = (fused["credit"] > before["credit"][rows]) | (fused["bias"] > before["bias"][rows])
        # Stray bytes are no word, so an LM would prefer them to any. Only the model may choose one.
        valid = (fused["broken"] == before["broken"][rows]) | (columns == 0)
        kept = np.flatnonzero(valid & (earns | (gaps[rows, columns] <= pruning.token_margin)))
        rows, columns, tokens = rows[kept], columns[kept], tokens[kept]

        children = parents.take(rows)
        children["fused"], children["fresh"] = fused.take(kept), True
        children["last"]["token"], children["last"]["peak"] = tokens, proposals.logps[rows, columns]
        children["last"]["entropy"] = _entropies(proposals.logps)[rows]
        children["acoustic"] += children["last"]["peak"]
        children["tokens"] = mix(children["tokens"], tokens)
        _, opens_word = writing_of(children, parents, rows)
        children["spelling"] = mix(np.where(opens_word, np.uint64(0), children["spelling"]), tokens)
        for name, (lm, _) in self._knowledge.token_lms.items():
            children[name] += lm.score(parents["prefix"], proposals.tokens)[rows, columns]
        self._settle(children, tokens)
        return children, rows

    def pause(self, parents: Records, proposals: Proposals, margin: float) -> tuple[Records, Indices]:
        """The same for the blank or the end of the text, which adds only its acoustic score."""
        gaps = proposals.logps[:, :1] - proposals.logps
        likely = (gaps <= margin) & (gaps < np.inf)
        rows, columns = np.nonzero((proposals.tokens == self.end) & likely)
        paused = parents.take(rows)
        paused["acoustic"] += proposals.logps[rows, columns]
        return paused, rows

    def finish(self, hypotheses: Records) -> Records:
        """End committed hypotheses in place: their last word and the end of the sentence are scored."""
        if len(hypotheses):
            ends = np.full(len(hypotheses), END_OF_TEXT)
            fused = hypotheses["fused"].copy()
            hypotheses["fused"] = self._advance(self._knowledge.fusion, fused, hypotheses["utterance"], ends)
            for name, (lm, _) in self._knowledge.token_lms.items():
                hypotheses[name] += lm.score(hypotheses["prefix"], np.full((len(ends), 1), self.end))[:, 0]
            self._settle(hypotheses, ends)
            written = np.maximum(hypotheses["fused"]["words"], hypotheses["fused"]["letters"] / _WORD_LETTERS)
            least = _SLOW_SPEECH * self._knowledge.speech_seconds[hypotheses["utterance"]]
            hypotheses["shortfall"] = np.maximum(0, least - written)
            hypotheses["bonus"] -= self._knowledge.shortfall_weight * hypotheses["shortfall"]
        return hypotheses

    def paths(self, hypotheses: Records) -> list[Records]:
        """Return each committed hypothesis's links, first token first."""
        links = np.concatenate(self._links)
        before, paths = links["link"].tolist(), []
        for link in hypotheses["last"]["link"].tolist():
            path = []
            while link != NO_LINK:
                path.append(link)
                link = before[link]
            paths.append(links[path[::-1]])
        return paths

    def distinct(self, hypotheses: Records) -> Records:
        """Keep the best of those that differ only in the case and punctuation of earlier words."""
        if self.exact:
            return hypotheses
        return best_of_each(hypotheses, variant_of(hypotheses))

    def survivors(self, hypotheses: Records, beam: int) -> Records:
        """Keep each utterance's best, grouped by utterance and best first."""
        utterance, totals, credit = hypotheses["utterance"], total(hypotheses), hypotheses["fused"]["credit"]
        # Credit must not push out the hypotheses that will be needed if it is refunded.
        sure = ranks(utterance, totals - credit)
        place = np.minimum(ranks(utterance, totals), 2 * sure + 0.5)
        hopeful = (ranks(utterance, -place) < beam) & (totals >= self.cutoffs(hypotheses)[utterance])
        kept = np.flatnonzero(hopeful | hypotheses["anchor"])
        return hypotheses.take(kept[np.lexsort((-totals[kept], utterance[kept]))])

    def cutoffs(self, hypotheses: Records) -> NDArray[np.float64]:
        """Return for each utterance the total under which a hypothesis has no hope against these."""
        threshold, cutoffs = self.pruning.threshold, np.full(len(self._called), -np.inf)
        margins = np.maximum(threshold, hypotheses["fused"]["credit"] + threshold / 2)
        np.maximum.at(cutoffs, hypotheses["utterance"], total(hypotheses) - margins)
        return cutoffs

    def _advance(self, fusion: Fusion, fused: Records, utterances: Indices, tokens: Indices) -> Records:
        advance_each(fusion, self._knowledge.characters, self._called.take(utterances), fused, tokens)
        return fused

    def _settle(self, hypotheses: Records, tokens: Indices) -> None:
        if source := self._knowledge.source:
            fused = hypotheses["source"].copy()
            hypotheses["source"] = self._advance(source, fused, hypotheses["utterance"], tokens)
        hypotheses["bonus"] = hypotheses["fused"]["bonus"] + hypotheses["source"]["bonus"]
        for name, (_, weight) in self._knowledge.token_lms.items():
            hypotheses["bonus"] += weight * hypotheses[name]


def _entropies(logps: LogProbs) -> NDArray[np.float32]:
    """All but the likeliest tokens count as one, so that the model need not hand them over."""
    shares = np.exp(logps[:, :_FEWEST_TOKENS])
    shares = np.column_stack([shares, 1 - shares.sum(1)]).clip(1e-30)
    entropies: NDArray[np.float32] = -(shares * np.log(shares)).sum(1)
    return entropies


def total(hypotheses: Records) -> NDArray[np.float64]:
    totals: NDArray[np.float64] = hypotheses["acoustic"] + hypotheses["bonus"]
    return totals


def mix(key: NDArray[np.uint64], *values: NDArray[np.integer]) -> NDArray[np.uint64]:
    for value in values:
        key = (key * _MIX + value.astype(np.uint64) + np.uint64(1)) * _MIX
        key ^= key >> np.uint64(29)
    return key


def writing_of(
    children: Records, parents: Records, rows: Indices
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return whether each child wrote a letter that its parent lacks, and whether it opened a word."""
    letters = children["fused"]["letters"] - parents["fused"]["letters"][rows]
    return letters > 0, (letters > 0) & (children["fused"]["length"] <= letters)


def variant_of(hypotheses: Records) -> NDArray[np.uint64]:
    return mix(hypotheses["fused"]["text"], hypotheses["utterance"], hypotheses["spelling"])


def best_of_each(hypotheses: Records, keys: NDArray[np.uint64], add_up: bool = False) -> Records:
    """Keep the best hypothesis for each key. With `add_up` it gets the probability of them all."""
    if not len(hypotheses):
        return hypotheses
    order = np.lexsort((-total(hypotheses), keys))
    firsts = np.flatnonzero(np.append(True, keys[order][1:] != keys[order][:-1]))
    best = hypotheses.take(order[firsts])
    best["anchor"] = np.logical_or.reduceat(hypotheses["anchor"][order], firsts)
    if add_up:
        best["acoustic"] = np.logaddexp.reduceat(hypotheses["acoustic"][order], firsts)
    return best


def ranks(groups: Indices, scores: NDArray[np.float64]) -> Indices:
    """Number each group's members from 0, highest score first."""
    order, places = np.lexsort((-scores, groups)), np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return places


def joined(*parts: Records) -> Records:
    """Concatenate as raw bytes, which spares NumPy comparing the fields."""
    raw = np.dtype((np.void, HYPOTHESIS.itemsize))
    return np.concatenate([part.view(raw) for part in parts]).view(HYPOTHESIS)


def best_texts(finished: Records, nbest: int) -> Records:
    """Keep each utterance's best different texts, grouped by utterance and best first."""
    finished = best_of_each(finished, mix(finished["fused"]["text"], finished["utterance"]))
    places = ranks(finished["utterance"], total(finished))
    kept = np.flatnonzero(places < nbest)
    return finished.take(kept[np.lexsort((places[kept], finished["utterance"][kept]))])
