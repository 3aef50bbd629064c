"""Interpolated modified Kneser-Ney estimation (Chen and Goodman), with the conventions of KenLM's lmplz.

An n-gram needs the probability of its suffix, which begins in another part of the vocabulary. So each n-gram
sends its own to every word that it has on its left. Sorted by that word, what a part receives lines up with
its n-grams of the next order, and nothing is ever looked up.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, hot, kernel
from afterword.errors import InputError
from afterword.lm import native
from afterword.lm.automaton import ARC, STATE
from afterword.lm.corpus import Corpus
from afterword.lm.counting import HAS_LEFTS, IS_STATE, KEPT, OPENS_CONTEXT, Counted, Counts, count
from afterword.lm.rows import Exchange, Rows, sort_rows
from afterword.lm.units import Ids
from afterword.lm.vocabulary import EMPTY_CONTEXT, MAX_NGRAMS, START, expected_unknown_rate
from afterword.lm.workspace import Workspace
from afterword.text.folding import FOLDING
from afterword.threads import in_order

# The columns of a message: where it goes, and the sender's probability (as bits), target and source state.
_LEFT, _PROBABILITY, _TARGET, _SOURCE = range(4)
_COLUMNS = 4

_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
_NGRAM_BYTES, _LEFT_BYTES = 52, 36  # of memory, while their part is worked on
_PURPOSE = "the n-gram trainer"


def estimate(corpus: Corpus, rare: Sequence[int], workspace: Workspace, file: IO[bytes]) -> None:
    """Write a native model, without the n-grams that occur no more often than their order's `rare`."""
    estimator = _Estimator(count(corpus, rare, workspace), workspace)
    sizes = [size for parts in estimator.counts.orders if (size := sum(part.kept for part in parts))]
    if sum(sizes) > MAX_NGRAMS:
        raise InputError(f"the model has {sum(sizes):,} n-grams; the limit is {MAX_NGRAMS:,}. Prune it")
    unigrams, messages = estimator.unigrams()
    unpruned = [sum(part.ngrams.shape[0] for part in parts) for parts in estimator.counts.orders]
    rate = expected_unknown_rate(unigrams["logp"], unpruned)
    facts = native.Facts(tuple(sizes), corpus.unit, FOLDING if corpus.folded else None, rate)
    writer = native.Writer(file, facts, corpus.words, estimator.state_count + 1)
    writer.put_arcs(0, unigrams)
    writer.put_states(EMPTY_CONTEXT, np.zeros(1, STATE))
    for n in range(2, len(sizes) + 1):
        messages = estimator.write_order(n, messages, writer)
    writer.put_states(estimator.state_count, np.array([(sum(sizes), 0, 0)], STATE))
    writer.finish()


class _Estimator:
    def __init__(self, counts: Counts, workspace: Workspace) -> None:
        self.counts, self._workspace = counts, workspace
        parts = list(itertools.chain(*counts.orders))
        self._threads = workspace.threads_for(
            max(_NGRAM_BYTES * part.ngrams.shape[0] + _LEFT_BYTES * part.lefts.shape[0] for part in parts)
        )
        arcs = np.cumsum([0, *(part.kept for part in parts)])
        states = np.cumsum([1, *(part.states for part in parts)])
        self.state_count = int(states[-1])
        # By order and part:
        self._first_arc, self._first_state = (a[:-1].reshape(len(counts.orders), -1) for a in (arcs, states))

    def unigrams(self) -> tuple[Records, Exchange]:
        """Return the unigrams' arcs, and their messages. Their one context spans all the parts."""
        parts = self.counts.orders[0]
        ngrams = np.concatenate([self.counts.scratch.get(part.ngrams) for part in parts])
        rows, arcs = np.zeros((len(ngrams), _COLUMNS), np.int32), np.empty(len(ngrams), ARC)
        rows[:, _PROBABILITY] = np.float32(1 / (len(ngrams) - 1)).view(np.int32)  # START is never predicted
        _interpolate(ngrams, _discounts(parts), (0, EMPTY_CONTEXT, 1), rows, arcs, np.empty(1, STATE))
        arcs["logp"][START] = 0
        outgoing = self._exchange()
        edges = [*self._first_arc[0], len(ngrams)]
        for number, (first, last) in enumerate(itertools.pairwise(edges)):
            outgoing.send(number, self._messages(parts[number], ngrams[first:last], rows[first:last]))
        return arcs, outgoing

    def write_order(self, n: int, incoming: Exchange, writer: native.Writer) -> Exchange:
        """Write the arcs of one order and the states that they leave. Return their messages."""
        outgoing = self._exchange()
        write_part = functools.partial(self._write_part, n, incoming, outgoing, writer)
        list(in_order(write_part, range(len(self.counts.orders[0])), self._threads))
        return outgoing

    def _write_part(
        self, n: int, incoming: Exchange, outgoing: Exchange, writer: native.Writer, number: int
    ) -> None:
        part, below = self.counts.orders[n - 1][number], self.counts.orders[n - 2][number]
        rows = sort_rows(incoming.receive(number), [len(self.counts.part_of)])
        ngrams = self.counts.scratch.get(part.ngrams)
        arcs, states = np.empty(part.kept, ARC), np.empty(below.states, STATE)
        arc, source = int(self._first_arc[n - 1, number]), int(self._first_state[n - 2, number])
        firsts = arc, source, int(self._first_state[n - 1, number])
        _interpolate(ngrams, _discounts(self.counts.orders[n - 1]), firsts, rows, arcs, states)
        writer.put_arcs(arc, arcs)
        writer.put_states(source, states)
        outgoing.send(number, self._messages(part, ngrams, rows))

    def _messages(self, part: Counted, ngrams: Records, rows: Rows) -> Rows:
        lefts = self.counts.scratch.get(part.lefts)
        messages = np.empty((len(lefts), _COLUMNS), np.int32)
        _address(ngrams, rows, lefts, messages)
        return messages

    def _exchange(self) -> Exchange:
        return Exchange(self.counts.part_of, _COLUMNS, self._workspace)


def _discounts(parts: Sequence[Counted]) -> NDArray[np.float64]:
    """Return the discounts for counts of 0, 1, 2 and 3 or more. Tiny texts get fixed ones."""
    seen = np.sum([part.seen for part in parts], 0)
    if all(seen[1:4]):
        scale = seen[1] / (seen[1] + 2 * seen[2])
        discounts = [k - (k + 1) * scale * seen[k + 1] / seen[k] for k in (1, 2, 3)]
        if all(discount > 0 for discount in discounts):
            return np.array([0.0, *discounts])
    return np.array(_FALLBACK_DISCOUNTS)


@hot
def _discounted(ngram: Record, discounts: NDArray[np.float64]) -> float:
    """A pruned n-gram leaves all of its count to the order below."""
    return float(ngram.count - discounts[min(ngram.count, 3)]) if ngram.flags & KEPT else 0.0


@kernel(_PURPOSE)
def _interpolate(
    ngrams: Records,
    discounts: NDArray[np.float64],
    firsts: tuple[int, int, int],  # the numbers of the first of `arcs`, of `states`, and of the next states
    rows: Rows,
    arcs: Records,
    states: Records,
) -> None:
    """Fill in arcs and states. Each row comes with what an n-gram's suffix sent, and leaves with its own."""
    first, arc, state, next_state = 0, 0, 0, firsts[2]
    while first < len(ngrams):
        last, total, claimed, first_arc = first, 0.0, 0.0, arc
        while last < len(ngrams) and (last == first or not ngrams[last].flags & OPENS_CONTEXT):
            total, claimed = total + ngrams[last].count, claimed + _discounted(ngrams[last], discounts)
            last += 1
        backoff, shorter = 1 - claimed / total, 0
        for i in range(first, last):
            if ngrams[i].flags & KEPT:
                lower = np.int32(rows[i, _PROBABILITY]).view(np.float32)
                probability = np.float32(_discounted(ngrams[i], discounts) / total + backoff * lower)
                if ngrams[i].flags & IS_STATE:
                    rows[i, _TARGET], next_state = next_state, next_state + 1
                arcs[arc].word, arcs[arc].logp = ngrams[i].word, np.log(probability)
                arcs[arc].target, arc, shorter = rows[i, _TARGET], arc + 1, rows[i, _SOURCE]
                rows[i, _PROBABILITY], rows[i, _SOURCE] = probability.view(np.int32), firsts[1] + state
        if arc > first_arc:
            states[state].first_arc, states[state].shorter = firsts[0] + first_arc, shorter
            states[state].backoff, state = np.log(np.float32(backoff)), state + 1
        first = last


@kernel(_PURPOSE)
def _address(ngrams: Records, rows: Rows, lefts: Ids, messages: Rows) -> None:
    sent = 0
    for i in range(len(ngrams)):
        for _ in range(ngrams[i].count if ngrams[i].flags & HAS_LEFTS else 0):
            messages[sent, _LEFT] = lefts[sent]
            for column in (_PROBABILITY, _TARGET, _SOURCE):
                messages[sent, column] = rows[i, column]
            sent += 1
