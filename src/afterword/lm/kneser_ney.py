"""Interpolated modified Kneser-Ney estimation (Chen and Goodman), with the conventions of KenLM's lmplz.

Counting needs no comparison sort and no hash table. Take the text's positions sorted by the (n-1)-gram that
starts there, step each one word to the left, and deal them into a bucket per word: now they are sorted by
n-gram, and each n-gram knows its suffix.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import kernel, prefetch
from afterword.lm.automaton import START
from afterword.lm.levels import Level

Indices = NDArray[np.int32]

_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)
_PURPOSE = "the n-gram trainer"


class _Counted(NamedTuple):
    """The distinct n-grams of one order, sorted. Contexts and suffixes index the order below."""

    context: Indices
    suffix: Indices
    times: Indices
    starts: Indices  # [words + 1] where the n-grams that begin with each word start


def estimate(tokens: Indices, vocabulary_size: int, order: int) -> list[Level]:
    """Estimate a model from word ids, in which START and END enclose each sentence."""
    orders = _count(tokens, vocabulary_size, order)
    levels: list[Level] = []
    lower = np.array([1 / (vocabulary_size - 1)], np.float32)  # uniform over all words but START
    first_arc_below = 0
    while orders:
        counted = orders.pop(0)
        counts = counted.times
        if orders:  # lower orders count the distinct words to the left, where there can be any
            opening = slice(counted.starts[START], counted.starts[START + 1])
            counts = np.bincount(orders[0].suffix, minlength=len(counts)).astype(np.int32)
            counts[opening] = counted.times[opening]
        if not levels:
            counts[START] = 0
        probability = np.empty(len(counts), np.float32)
        weight = levels[-1].backoff if levels else np.empty(1, np.float32)
        _interpolate(counted.context, counted.suffix, counts, _discounts(counts), lower, probability, weight)
        if levels:
            word = levels[-1].word[counted.suffix]
            suffix = counted.suffix + np.int32(first_arc_below)
            first_arc_below += len(lower)
        else:
            word, suffix = np.arange(vocabulary_size, dtype=np.int32), counted.suffix
            probability[START] = 1
        levels.append(Level(counted.context, word, probability, np.zeros(len(counts), np.float32), suffix))
        np.log(lower, out=lower)
        lower = probability
    np.log(lower, out=lower)
    return levels


def _discounts(counts: Indices) -> NDArray[np.float64]:
    """Return the discounts for counts of 0, 1, 2 and 3 or more. Tiny texts get fixed ones."""
    seen = [np.count_nonzero(counts == k) for k in range(5)]
    if all(seen[1:4]):
        scale = seen[1] / (seen[1] + 2 * seen[2])
        discounts = [k - (k + 1) * scale * seen[k + 1] / seen[k] for k in (1, 2, 3)]
        if all(discount > 0 for discount in discounts):
            return np.array([0.0, *discounts])
    return np.array(_FALLBACK_DISCOUNTS)


def _count(tokens: Indices, vocabulary_size: int, order: int) -> list[_Counted]:
    def indices(size: int) -> Indices:
        return np.zeros(size, np.int32)

    frequency = np.bincount(tokens, minlength=vocabulary_size).astype(np.int32)
    buckets = np.cumsum(frequency, dtype=np.int32) - frequency
    every_word = np.arange(vocabulary_size + 1, dtype=np.int32)
    orders = [_Counted(indices(vocabulary_size), indices(vocabulary_size), frequency, every_word)]
    positions, dealt, suffixes = indices(len(tokens)), indices(len(tokens)), indices(len(tokens))
    _sort_by_word(tokens, buckets.copy(), positions)
    while len(orders) < order:
        below, ends = orders[-1], buckets.copy()
        size = _deal(tokens, positions, below.times, ends, np.full(len(ends), -1, np.int32), dealt, suffixes)
        counted = _Counted(indices(size), indices(size), indices(size), indices(vocabulary_size + 1))
        _gather(dealt, suffixes, buckets, ends, below, counted, positions)
        orders.append(counted)
    return orders


@kernel(_PURPOSE)
def _sort_by_word(tokens: Indices, ends: Indices, positions: Indices) -> None:
    for position in range(len(tokens)):
        positions[ends[tokens[position]]] = position
        ends[tokens[position]] += 1


@kernel(_PURPOSE)
def _deal(
    tokens: Indices,
    positions: Indices,
    counts: Indices,
    ends: Indices,
    last_suffix: Indices,
    dealt: Indices,
    suffixes: Indices,
) -> int:
    """Deal each position's left neighbour into its word's bucket. Return the number of distinct n-grams."""
    distinct, i = 0, 0
    for suffix in range(len(counts)):
        for _ in range(counts[suffix]):
            prefetch(tokens, np.int64(positions[min(i + 24, len(positions) - 1)]))
            position = positions[i]
            i += 1
            if tokens[position] != START:
                word = tokens[position - 1]
                dealt[ends[word]], suffixes[ends[word]] = position - 1, suffix
                ends[word] += 1
                distinct += last_suffix[word] != suffix
                last_suffix[word] = suffix
    return distinct


@kernel(_PURPOSE)
def _gather(
    dealt: Indices,
    suffixes: Indices,
    buckets: Indices,
    ends: Indices,
    below: _Counted,
    counted: _Counted,
    positions: Indices,
) -> None:
    """Close the gaps between buckets, and list and count the distinct n-grams."""
    ngram, filled = -1, 0
    for word in range(len(buckets)):
        counted.starts[word] = ngram + 1
        context = below.starts[word]
        for i in range(buckets[word], ends[word]):
            prefetch(below.context, np.int64(suffixes[min(i + 24, len(suffixes) - 1)]))
            if i == buckets[word] or suffixes[i] != suffixes[i - 1]:
                ngram += 1
                # Our context starts with our word, and its suffix is our suffix's context.
                while below.suffix[context] != below.context[suffixes[i]]:
                    context += 1
                counted.context[ngram], counted.suffix[ngram] = context, suffixes[i]
            counted.times[ngram] += 1
            positions[filled] = dealt[i]
            filled += 1
    counted.starts[len(buckets)] = ngram + 1


@kernel(_PURPOSE)
def _interpolate(
    context: Indices,
    suffix: Indices,
    counts: Indices,
    discounts: NDArray[np.float64],
    lower: NDArray[np.float32],
    probability: NDArray[np.float32],
    log_backoff: NDArray[np.float32],
) -> None:
    """Fill in each n-gram's probability, and each context's log weight on the order below."""
    first = 0
    while first < len(counts):
        last, total, freed = first, 0.0, 0.0
        while last < len(counts) and context[last] == context[first]:
            prefetch(lower, np.int64(suffix[min(last + 24, len(suffix) - 1)]))
            total += counts[last]
            freed += discounts[min(counts[last], 3)]
            last += 1
        for i in range(first, last):
            probability[i] = (counts[i] - discounts[min(counts[i], 3)] + freed * lower[suffix[i]]) / total
        log_backoff[context[first]] = np.log(np.float32(freed / total))
        first = last
