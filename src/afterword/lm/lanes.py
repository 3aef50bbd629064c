"""Many lookups at once, for jobs that have millions.

A lone `find` waits for memory at each probe and mispredicts how it will go. Here dozens take their probes
in turn, each one loaded ahead and none behind a branch, which is three times as fast.
"""

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import HASH_FACTOR, Record, Records, hot, index, item, kernel, prefetch
from afterword.lm.automaton import Automaton, start_state, step
from afterword.lm.vocabulary import EMPTY_CONTEXT, START, likely_place

_SEARCH = ("state", "word", "arc", "low", "high", "low_word", "high_word")
_LANE = np.dtype([*((name, "<i8") for name in (*_SEARCH, "waiting", "at", "end", "key")), ("backoff", "<f8")])
_STEP = np.dtype([("key", "<i8"), ("target", "<i8"), ("logp", "<f8")])
_MOST_RECENT = 1 << 14
_SCORING_LANES = 32  # more would push one another's recent steps out of the cache


def new_lanes() -> Records:
    return np.zeros(128, _LANE)


@hot
def _either(condition: bool, yes: int, no: int) -> int:
    """LLVM would turn a conditional back into a branch."""
    return no ^ ((yes ^ no) & -index(condition))


@hot
def _find_each(lm: Automaton, lanes: Records) -> None:
    """Set each lane's `arc` to what `find` returns for its state and word, with the same clamps."""
    count = 0  # of lanes that go on searching. The first lanes' `waiting` fields list them.
    for i in range(len(lanes)):
        lane, is_root = item(lanes, i), item(lanes, i).state == EMPTY_CONTEXT
        lane.low = item(lm.states, lane.state).first_arc
        lane.high = min(index(item(lm.states, lane.state + 1).first_arc), len(lm.arcs))
        lane.low_word, lane.high_word = 0, lm.states[1].first_arc
        probe = likely_place(lane.word, lane.low, lane.high, lane.low_word, lane.high_word)
        lane.arc = _either(is_root, lane.word, _either(lane.low < lane.high, probe, -1))
        prefetch(lm.arcs, lane.arc)
        item(lanes, count).waiting = i
        count += (lane.low < lane.high) & (not is_root)
    while count:
        searching, count = count, 0
        for k in range(searching):
            i = item(lanes, k).waiting
            lane = item(lanes, i)
            probe, word = lane.arc, lane.word
            found = index(item(lm.arcs, probe).word)
            low, low_word = (
                _either(found < word, probe + 1, lane.low),
                _either(found < word, found + 1, lane.low_word),
            )
            high, high_word = (
                _either(found > word, probe, lane.high),
                _either(found > word, found, lane.high_word),
            )
            lane.low, lane.high, lane.low_word, lane.high_word = low, high, low_word, high_word
            following = likely_place(word, low, high, low_word, high_word)
            lane.arc = _either(found == word, probe, _either(low < high, following, -1))
            prefetch(lm.arcs, following)
            item(lanes, count).waiting = i
            count += (low < high) & (found != word)


@hot
def find_all(
    lm: Automaton,
    lanes: Records,
    states: NDArray[np.int32],
    words: NDArray[np.int32],
    arcs: NDArray[np.int32],
) -> None:
    """`find` for each state and word. `arcs` may be `states`."""
    for first in range(0, len(states), len(lanes)):
        busy = min(len(lanes), len(states) - first)
        for i in range(busy):
            item(lanes, i).state, item(lanes, i).word = item(states, first + i), item(words, first + i)
            prefetch(lm.states, item(lanes, i).state)
        _find_each(lm, lanes[:busy])
        for i in range(busy):
            arcs[first + i] = item(lanes, i).arc


def score_words(lm: Automaton, words: NDArray[np.int32]) -> NDArray[np.float64]:
    """Return each word's log-probability given those before it. START begins a sentence and scores 0."""
    logps, recent = np.empty(len(words)), np.zeros(min(1 << len(words).bit_length(), _MOST_RECENT), _STEP)
    _score_words(lm, words, new_lanes()[:_SCORING_LANES], recent, logps)
    return logps


@hot
def _key(state: int, word: int) -> int:
    return ~(state << 32 | word)  # never 0, which is an unused entry


@hot
def _entry(recent: Records, key: int) -> Record:
    return item(recent, (key * HASH_FACTOR >> 40) & (len(recent) - 1))


@kernel("n-gram scoring")
def _score_words(
    lm: Automaton, words: NDArray[np.int32], lanes: Records, recent: Records, logps: NDArray[np.float64]
) -> None:
    """`recent` keeps steps for reuse: the hypotheses of an n-best list share most of theirs."""
    if len(lm.states) and len(words) > len(lanes):
        _score_in_lanes(lm, words, lanes, recent, logps)
        return
    state = EMPTY_CONTEXT
    for i in range(len(words)):
        key = _key(state, index(words[i]))
        known = _entry(recent, key)
        if known.key != key:
            target, logp = (start_state(lm), 0.0) if words[i] == START else step(lm, state, index(words[i]))
            known.key, known.target, known.logp = key, target, logp
        state, logps[i] = known.target, known.logp


@hot
def _score_in_lanes(
    lm: Automaton, words: NDArray[np.int32], lanes: Records, recent: Records, logps: NDArray[np.float64]
) -> None:
    """Each lane takes some sentences. In a round it either scores a word or backs off once."""
    busy, end = 0, 0
    while end < len(words):
        lane, busy = lanes[busy], busy + 1
        lane.at, end = end, max(end + 1, busy * len(words) // len(lanes))
        while end < len(words) and words[end] != START:
            end += 1
        lane.end = end
        _go_on(lane, EMPTY_CONTEXT, lm, words, recent, logps)
        busy -= lane.at == end
    while busy:
        _find_each(lm, lanes[:busy])
        for i in range(busy - 1, -1, -1):
            lane = item(lanes, i)
            if lane.arc < 0:
                state = item(lm.states, lane.state)
                lane.backoff += state.backoff
                lane.state = min(index(state.shorter), lane.state - 1)
                if lane.state != EMPTY_CONTEXT:
                    prefetch(lm.states, lane.state)
                    continue
                lane.arc = lane.word
            arc, known = item(lm.arcs, lane.arc), _entry(recent, lane.key)
            known.key, known.logp = lane.key, lane.backoff + arc.logp
            known.target = min(index(arc.target), len(lm.states) - 2)
            logps[np.uint64(lane.at)], lane.at = known.logp, lane.at + 1
            _go_on(lane, known.target, lm, words, recent, logps)
            if lane.at == lane.end:
                busy -= 1
                lanes[i] = lanes[busy]


@hot
def _go_on(
    lane: Record,
    state: int,
    lm: Automaton,
    words: NDArray[np.int32],
    recent: Records,
    logps: NDArray[np.float64],
) -> None:
    """Move a lane to its next word that has to be looked up."""
    at = lane.at
    while at < lane.end:
        word = index(item(words, at))
        key = _key(state, word)
        known = _entry(recent, key)
        if word == START:
            state, logps[np.uint64(at)] = start_state(lm), 0.0
        elif known.key == key:
            state, logps[np.uint64(at)] = known.target, known.logp
        else:
            lane.state, lane.word, lane.key, lane.backoff = state, word, key, 0.0
            prefetch(lm.states, state)
            prefetch(lm.arcs, word)
            break
        at += 1
    lane.at = at
