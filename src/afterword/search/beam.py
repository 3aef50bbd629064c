"""The explicit state of a CTC search: hypotheses, their back-pointers, and how they merge and are pruned."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, hot, index
from afterword.fusion.advance import PART_FIELDS, State

NO_LINK = -1

# One token of a path: the frames that it spans, and its best log-probability in them.
_TOKEN_FIELDS = [("token", "<u4"), ("start", "<i4"), ("end", "<i4"), ("peak", "<f4"), ("link", "<i4")]
LINK = np.dtype(_TOKEN_FIELDS)

HYPOTHESIS = np.dtype(
    [
        ("blank", "<f8"),  # log-probability of the paths that end in a blank
        ("label", "<f8"),  # ... of those that end in the last token
        ("acoustic", "<f8"),  # ... of both
        ("bonus", "<f8"),  # the weighted parts, settled and expected
        ("lm", "<f8"),  # the settled parts; the other four follow
        ("text", "<u8"),  # a hash of the folded text
        ("key", "<u8"),  # hypotheses with equal keys are merged
        ("credit", "<f4"),  # the share of the bonus that an unfinished phrase may still lose
        *((name, "<f4") for name in PART_FIELDS[1:]),
        *((name, "<u4") for name in State._fields),
        *_TOKEN_FIELDS,  # the last token, which stays here until another follows it
    ],
    align=True,
)

PROGRESS = np.dtype(
    [
        ("offset", "<f8"),  # scores are kept relative to the greedy path, whose score this is
        ("cutoff", "<f8"),
        *((name, "<i8") for name in ("frame", "side", "live", "offered", "links", "stamp", "needed")),
        ("quiet", "?"),  # the last frame was a sure blank, so no path ends in a token
        ("in_phrase", "?"),  # some hypothesis holds credit
        ("normalized", "?"),  # the emissions are log-probabilities, not logits
    ],
    align=True,
)


class Beam(NamedTuple):
    hypotheses: Records  # [2, capacity]: this frame's on `side`, the next frame's on the other
    live: NDArray[np.uint32]  # those that survived pruning, the best one first
    slots: NDArray[np.int64]  # the next frame's hypotheses by key, as stamp << 32 | index
    links: Records  # a link's predecessor always comes before it
    marks: NDArray[np.int32]  # scratch space for collecting links
    progress: Records  # one record

    @classmethod
    def empty(cls, capacity: int, links: int = 8192) -> Self:
        return cls(
            np.empty((2, capacity), HYPOTHESIS),
            np.empty(capacity, np.uint32),
            np.zeros(2 * capacity, np.int64),
            np.empty(links, LINK),
            np.empty(links, np.int32),
            np.zeros(1, PROGRESS),
        )

    def enlarged(self) -> Self:
        """Return a copy with the room that the search stopped to ask for."""
        needed, used = int(self.progress["needed"][0]), int(self.progress["links"][0])
        capacity = max(len(self.live), 1 << (needed - 1).bit_length())
        larger = self.empty(capacity, max(len(self.links), 4 * (used + needed)))
        larger.hypotheses[:, : len(self.live)], larger.live[: len(self.live)] = self.hypotheses, self.live
        larger.links[:used], larger.progress[:] = self.links[:used], self.progress
        return larger


_STEPS_PER_NAT, _NEGLIGIBLE = 32, 18
_GAPS = (np.arange(_NEGLIGIBLE * _STEPS_PER_NAT) + 0.5) / _STEPS_PER_NAT
_SHARES = 1 / (1 + np.exp(_GAPS))
_TAYLOR = np.stack([np.log1p(np.exp(-_GAPS)), -_SHARES, _SHARES * (1 - _SHARES) / 2], axis=1)


@hot
def log_add(a: float, b: float) -> float:
    """Return log(exp(a) + exp(b)) to within 1e-7, from a table of parabolas."""
    gap = abs(a - b)
    if not gap < _NEGLIGIBLE:  # also when both are -inf
        return max(a, b)
    row = np.uint32(gap * _STEPS_PER_NAT)
    rest = gap - (row + 0.5) / _STEPS_PER_NAT
    return max(a, b) + float(_TAYLOR[row, 0] + rest * (_TAYLOR[row, 1] + rest * _TAYLOR[row, 2]))


@hot
def total(hypothesis: Record) -> float:
    return float(hypothesis.acoustic + hypothesis.bonus)


@hot
def copy_token(source: Record, target: Record) -> None:
    target.token, target.start, target.end = source.token, source.start, source.end
    target.peak, target.link = source.peak, source.link


@hot
def begin_frame(beam: Beam) -> None:
    now = beam.progress[0]
    now.stamp += 1
    now.offered, now.cutoff = 0, -1e300


@hot
def draft(beam: Beam) -> Record:
    """Return the record in which to write a hypothesis for the next frame, before `offer`."""
    now = beam.progress[0]
    return beam.hypotheses[1 - now.side, now.offered]


@hot
def offer(beam: Beam, threshold: float) -> None:
    """Add the draft to the next frame. The same text's paths add up; of two texts with one future, the
    better stays."""
    now = beam.progress[0]
    following = beam.hypotheses[1 - now.side]
    new = following[now.offered]
    slot = index(new.key >> np.uint64(32)) & (len(beam.slots) - 1)
    while beam.slots[slot] >> 32 == now.stamp and following[beam.slots[slot] & 0xFFFFFFFF].key != new.key:
        slot = (slot + 1) & (len(beam.slots) - 1)
    kept = new
    if beam.slots[slot] >> 32 != now.stamp:
        beam.slots[slot] = now.stamp << 32 | now.offered
        now.offered += 1
    else:
        place = beam.slots[slot] & 0xFFFFFFFF
        kept = following[place]
        if kept.text == new.text:
            if new.acoustic > kept.acoustic:  # times and spelling follow the likelier path
                copy_token(new, kept)
            kept.blank, kept.label = log_add(kept.blank, new.blank), log_add(kept.label, new.label)
            kept.acoustic = log_add(kept.acoustic, new.acoustic)
        elif total(new) > total(kept):
            following[place] = new
    # Credit must not push out the hypotheses that will be needed if it is refunded.
    now.cutoff = max(now.cutoff, total(kept) - max(threshold, kept.credit + 0.75 * threshold))


@hot
def end_frame(beam: Beam, width: int) -> None:
    """Move to the next frame, keeping the `width` best hypotheses above the cutoff."""
    now, live = beam.progress[0], beam.live
    now.side = 1 - now.side
    hypotheses = beam.hypotheses[now.side]
    count, best, best_total, safest, safest_total = 0, 0, -np.inf, 0, -np.inf
    now.in_phrase = False
    for i in range(now.offered):
        score = total(hypotheses[i])
        if score >= now.cutoff:
            live[count] = i
            now.in_phrase |= hypotheses[i].credit > 0
            if score > best_total:
                best, best_total = count, score
            if score - hypotheses[i].credit > safest_total:
                safest, safest_total = count, score - hypotheses[i].credit
            count += 1
    live[0], live[best] = live[best], live[0]
    if count > width:
        protected = 1
        if safest != best and width > 1:  # the best without credit, for the same reason
            safest = best if safest == 0 else safest
            live[1], live[safest] = live[safest], live[1]
            protected = 2
        _partition(hypotheses, live[protected:count], width - protected)
    now.live = min(count, width)


@hot
def _partition(hypotheses: Records, members: NDArray[np.uint32], keep: int) -> None:
    """Quickselect: move the `keep` best members to the front."""
    low, high = 0, len(members) - 1
    while low < high:
        pivot, i, j = total(hypotheses[members[keep]]), low, high
        while i <= j:
            while total(hypotheses[members[i]]) > pivot:
                i += 1
            while total(hypotheses[members[j]]) < pivot:
                j -= 1
            if i <= j:
                members[i], members[j] = members[j], members[i]
                i, j = i + 1, j - 1
        low, high = (i if j < keep else low), (j if keep < i else high)


@hot
def make_room(beam: Beam, needed: int, keep_links: bool) -> bool:
    """Whether `needed` more hypotheses and links fit, if need be after dropping unreachable links."""
    now = beam.progress[0]
    now.needed = needed
    if now.links + 2 * needed > len(beam.links):
        if not keep_links:
            _collect_links(beam)
        if 2 * (now.links + needed) > len(beam.links):
            return False
    return needed <= len(beam.live)


@hot
def _collect_links(beam: Beam) -> None:
    now, links, moved = beam.progress[0], beam.links, beam.marks
    hypotheses = beam.hypotheses[now.side]
    for link in range(now.links):
        moved[link] = NO_LINK
    for i in range(now.live):
        link = hypotheses[beam.live[i]].link
        while link != NO_LINK and moved[link] == NO_LINK:
            moved[link], link = 0, links[link].link
    used = 0
    for link in range(now.links):
        if moved[link] != NO_LINK:
            moved[link], links[used] = used, links[link]
            if links[used].link != NO_LINK:
                links[used].link = moved[links[used].link]
            used += 1
    now.links = used
    for i in range(now.live):
        hypothesis = hypotheses[beam.live[i]]
        if hypothesis.link != NO_LINK:
            hypothesis.link = moved[hypothesis.link]
