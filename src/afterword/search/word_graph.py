"""The words that a CTC search tried, as a graph over frames.

Every token that opens a word ends the one before, which becomes an arc. Arcs meet by time alone, so the graph
has paths that the search never held together. An arc's score sums all alignments of its tokens to its frames.
"""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import HASH_FACTOR, Records, hot, index, kernel
from afterword.lattices.graph import ARC, Values
from afterword.lattices.lattice import Lattice
from afterword.search.beam import NO_LINK, log_add
from afterword.search.protocols import Indices, LogProbs
from afterword.text import folding
from afterword.text.scripts import BEFORE_UNSPACED

_WORD = np.dtype([(name, "<i8") for name in ("end", "start", "spelling", "link", "tokens", "opener")])
# Noise can make the search try millions of words, or very long ones.
_MOST_WORDS, _MOST_STEPS = 32, 10_000  # that end at one frame; of scoring, for each frame
_QUIET = math.log(0.999)  # of a frame's probability is on the blank and the space


class _Frames(NamedTuple):
    logps: LogProbs
    spaces: Values  # the log-probability of any space
    gaps: Values  # of a blank or a space
    cuts: Indices  # by frame: the first of the quiet frames just before it. One cut serves a whole pause
    opens: NDArray[np.bool_]  # by token, the end of the utterance last
    is_space: NDArray[np.bool_]
    blank: int


def word_graph(
    links: Records, logps: LogProbs, texts: Sequence[str], blank: int, frame_seconds: float, start: float
) -> Lattice:
    """`links` are all that a finished search made. The result has acoustic scores only."""
    nothing = Lattice([""], np.array([(0, 1, 0, 0, 0, 0)], ARC), np.full(2, float(start)))
    if not len(logps):
        return nothing
    opens, is_space = _kinds_of(tuple(texts))
    spaces = np.logaddexp.reduce(logps[:, is_space[:-1]], 1, np.float64)
    gaps = np.logaddexp(spaces, logps[:, blank])
    busy = np.append(gaps < _QUIET, True)
    busy[links["start"][1::2][~is_space[links["token"][1::2]]]] = True
    places = np.arange(len(busy))
    cuts = np.append(0, np.maximum.accumulate(busy * (places + 1))[:-1])
    frames = _Frames(logps, spaces, gaps, cuts, opens, is_space, blank)

    found = np.empty(np.count_nonzero(opens[links["token"][1::2]]), _WORD)
    found = _likeliest(found[: _collect(links, frames, found)], links, len(logps))
    firsts = np.cumsum(np.append(0, found["tokens"]))
    arcs, tokens = np.zeros(len(found), ARC), np.empty(firsts[-1], np.int64)
    _score(found, links, frames, tokens, np.empty(2 * found["tokens"].max() + 1), arcs)

    _, examples, spelling = np.unique(found["spelling"], True, True)
    spelled = _spelled([tokens[firsts[i] : firsts[i + 1]].tolist() for i in examples], texts)
    words = {word: i for i, word in enumerate(dict.fromkeys(["", *spelled]))}
    arcs["word"] = np.array([words[word] for word in spelled])[spelling]
    nodes, ends = np.unique(np.append(found["start"], found["end"]), return_inverse=True)
    arcs["source"], arcs["target"] = ends.reshape(2, -1)
    onsets = np.minimum.accumulate(np.where(busy, places, len(logps))[::-1])[::-1]
    times = (start + frame_seconds * onsets[nodes]).round(3)
    graph = Lattice(list(words), _without_variants(arcs, list(words)), times).pruned(math.inf)
    return graph if len(graph.arcs) else nothing


def _likeliest(found: Records, links: Records, frames: int) -> Records:
    """Keep each word once, within the limits. Those of the best path stay at any cost."""
    totals, before = links["peak"].copy(), links["link"]
    endings = np.flatnonzero(links["start"] == frames)
    link = before[endings[totals[endings].argmax()]]
    while link != NO_LINK:
        totals[link + 1], link = np.inf, before[link]
    found = found[np.lexsort((-totals[found["opener"]], found["end"]))]
    found = found[
        np.sort(np.unique((found["spelling"] + found["start"]) * HASH_FACTOR + found["end"], True)[1])
    ]
    ranks = np.arange(len(found)) - np.searchsorted(found["end"], found["end"])
    ranks[totals[found["opener"]] == np.inf] = -1
    order = np.argsort(ranks, kind="stable")
    found, ranks = found[order], ranks[order]
    steps = np.cumsum((found["end"] - found["start"]) * found["tokens"])
    return found.compress((ranks < 0) | ((ranks < _MOST_WORDS) & (steps < _MOST_STEPS * frames)))


@functools.lru_cache(4)
def _kinds_of(texts: tuple[str, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    opens = [text[:1].isspace() or bool(BEFORE_UNSPACED.match(text)) for text in texts]
    return np.array([*opens, True]), np.array([*map(str.isspace, texts), False])


def _spelled(spellings: list[list[int]], texts: Sequence[str]) -> list[str]:
    joined = ("".join(map(texts.__getitem__, tokens)).strip() for tokens in spellings)
    return [word.encode(errors="surrogateescape").decode(errors="replace") for word in joined]


def _without_variants(arcs: Records, words: Sequence[str]) -> Records:
    """Between two nodes keep a word's likeliest case and punctuation. The result is sorted by target."""
    _, folded = np.unique(folding.fold_lines(words), return_inverse=True)
    keys = np.stack([folded[arcs["word"]], arcs["source"], arcs["target"]])
    order = np.lexsort((-arcs["acoustic"], *keys))
    return arcs.take(order.compress(np.append(True, np.diff(keys[:, order]).any(0))))


@kernel("the lattice tools")
def _collect(links: Records, frames: _Frames, found: Records) -> int:
    count = 0
    for child in range(1, len(links), 2):
        opener = links[child]
        if not frames.opens[opener.token]:
            continue
        word, link = found[count], index(opener.link)
        while frames.is_space[links[link].token]:
            link = index(links[link].link)
        word.end = opener.start if opener.start == len(frames.logps) else frames.cuts[opener.start]
        word.start, word.spelling, word.link, word.tokens, word.opener = 0, 0, link, 0, child
        while links[link].link != NO_LINK:
            token = index(links[link].token)
            word.start = frames.cuts[links[link].start] if frames.opens[token] else 0
            if word.start or not frames.is_space[token]:  # the first word needs no space
                word.spelling, word.tokens = (word.spelling + token + 1) * HASH_FACTOR, word.tokens + 1
            if frames.opens[token]:
                break
            link = index(links[link].link)
        count += word.start < word.end
    return count


@hot
def _forward(frames: _Frames, tokens: Indices, start: int, end: int, states: Values) -> float:
    """Even states lie between the tokens. Those at a word's edges take spaces as well as blanks."""
    last = 2 * len(tokens)
    for state in range(last + 1):
        states[state] = -np.inf if state else 0.0
    spaced = len(tokens) > 0 and frames.is_space[tokens[0]]
    for frame in range(start, end):
        row = frames.logps[frame]
        for state in range(last, -1, -1):
            stay, step = states[state], states[state - 1] if state else -np.inf
            if state % 2 == 0:
                at_edge = state == last or state == 2 * spaced
                states[state] = log_add(stay, step) + (frames.gaps[frame] if at_edge else row[frames.blank])
                continue
            token = tokens[state // 2]
            if state > 1 and token != tokens[state // 2 - 1]:
                step = log_add(step, states[state - 2])
            states[state] = (
                step + frames.spaces[frame] if frames.is_space[token] else log_add(stay, step) + row[token]
            )
    return log_add(states[last], states[last - 1] if last else -np.inf)


@kernel("the lattice tools")
def _score(
    found: Records, links: Records, frames: _Frames, tokens: Indices, states: Values, arcs: Records
) -> None:
    """Write out each word's tokens, one word after another, and give its arc the acoustic score."""
    first = 0
    for i in range(len(found)):
        word = found[i]
        own, link = tokens[first : first + word.tokens], word.link
        for place in range(word.tokens - 1, -1, -1):
            own[place], link = links[link].token, index(links[link].link)
        arcs[i].acoustic, first = _forward(frames, own, word.start, word.end, states), first + word.tokens
