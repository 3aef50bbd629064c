"""CTC prefix beam search: start, feed and finish, over a `Beam`."""

from typing import NamedTuple

import numpy as np

from afterword.compiled import Record, Records, array_at, hot, index, kernel
from afterword.fusion.advance import (
    Fusion,
    State,
    add_parts,
    advance,
    expect,
    initial_state,
    outlook,
    set_parts,
    set_state,
    state_of,
    weigh,
)
from afterword.fusion.weights import NO_PARTS
from afterword.search.beam import (
    NO_LINK,
    Beam,
    begin_frame,
    copy_token,
    draft,
    end_frame,
    log_add,
    make_room,
    offer,
    total,
)
from afterword.search.frames import Frame, locate_frame, log_probability_of_peak, peak_of, pick_tokens
from afterword.search.results import Output

DONE, NEEDS_ROOM, NOT_A_NUMBER, BEAM_LOST = range(4)

# One call works through many utterances, so that threads seldom need the GIL. Arrays go in by address.
JOB = np.dtype(
    [
        *((name, "<i8") for name in ("emissions", "half", "frames", "phrases", "phrase_nodes")),
        *((name, "<i8") for name in ("to_start", "to_finish", "fed")),
    ]
)

_MIX = np.uint64(0x9E3779B97F4A7C15)


class Settings(NamedTuple):
    blank: int
    beam: int
    threshold: float
    token_margin: float
    phrase_margin: float
    nbest: int
    recombine: bool  # keep only the best of the texts that share a future
    keep_links: bool = False  # for a lattice: all stay, each followed by its child with the total as `peak`


class _Search(NamedTuple):
    beam: Beam
    fusion: Fusion
    phrases: Records
    settings: Settings


@hot
def _mix(key: np.uint64, high: int, low: int) -> np.uint64:
    key = (key ^ np.uint64(high << 32 | low)) * _MIX
    return key ^ (key >> np.uint64(29))


@hot
def _key(search: _Search, text: np.uint64, state: State, token: int) -> np.uint64:
    key = _mix(text, 0, 0)  # texts that differ in one letter have close hashes
    if search.settings.recombine and (search.fusion.has_lm or state.length == 0):
        key = _mix(_mix(_MIX, state.context, state.node), state.listed, state.called)
    return _mix(key, 2 * state.mode + (state.length == 0), token)


@hot
def _start(search: _Search) -> None:
    beam, now = search.beam, search.beam.progress[0]
    now.offset, now.frame, now.links, now.live, now.quiet, now.in_phrase = 0.0, 0, 0, 1, True, False
    beam.live[0] = 0
    empty, state = beam.hypotheses[now.side, 0], initial_state(search.fusion)
    empty.blank, empty.label, empty.acoustic = 0.0, -np.inf, 0.0
    empty.bonus, empty.credit, empty.text = 0.0, 0.0, 1
    set_parts(empty, NO_PARTS)
    empty.token, empty.start, empty.end, empty.peak, empty.link = search.settings.blank, 0, 0, 0.0, NO_LINK
    empty.key = _key(search, empty.text, state, search.settings.blank)
    set_state(empty, state)


@hot
def _extend(search: _Search, parent: Record, token: int, acoustic: float, only_phrases: bool) -> bool:
    """Draft `parent` followed by `token`. Return whether that is worth offering."""
    beam, fusion, now = search.beam, search.fusion, search.beam.progress[0]
    state, parts = advance(fusion, search.phrases, state_of(parent), token, 0)
    ahead = outlook(fusion, search.phrases, state)
    settled = add_parts(parent, parts)
    bonus = weigh(fusion.weights, settled) + weigh(fusion.weights, ahead)
    if acoustic + bonus < now.cutoff or (only_phrases and ahead.bias + parts.bias <= 0):
        return False
    expect(fusion, state)
    new, spelled = draft(beam), fusion.spelling.steps[parent.mode, token]
    new.blank, new.label, new.acoustic = -np.inf, acoustic, acoustic
    set_parts(new, settled)
    new.bonus, new.credit = bonus, fusion.weights.bias * ahead.bias
    new.text = parent.text * spelled.multiplier + spelled.addend
    new.key = _key(search, new.text, state, token)
    set_state(new, state)
    new.token, new.start, new.end, new.link = token, now.frame, now.frame + 1, now.links
    copy_token(parent, beam.links[now.links])
    now.links += 1
    if search.settings.keep_links:
        copy_token(new, beam.links[now.links])
        beam.links[now.links].peak = acoustic + bonus
        now.links += 1
    return True


@hot
def _grow(search: _Search, token: int, score: float, logp: float) -> None:
    """Offer each hypothesis followed by `token`."""
    beam, settings, now = search.beam, search.settings, search.beam.progress[0]
    only_phrases = score < -settings.token_margin
    for i in range(now.live):
        parent = beam.hypotheses[now.side, beam.live[i]]
        acoustic = score + (parent.blank if parent.token == token else parent.acoustic)
        if acoustic + parent.bonus < now.cutoff or (only_phrases and parent.credit <= 0):
            continue
        if _extend(search, parent, token, acoustic, only_phrases):
            draft(beam).peak = logp
            offer(beam, settings.threshold)


@hot
def _stay(search: _Search, row: Records, peak: float, floor: float, peak_logp: float, top: int) -> None:
    """Offer each hypothesis as it is, after a blank or a repeat of its last token."""
    beam, settings, now = search.beam, search.settings, search.beam.progress[0]
    for i in range(now.live):
        old = beam.hypotheses[now.side, beam.live[i]]
        least = floor if old.credit > 0 else max(floor, -settings.token_margin)
        pause, repeat = row[settings.blank] - peak, row[old.token] - peak
        blank = old.acoustic + pause if pause > least or top == settings.blank else -np.inf
        label = old.label + repeat if repeat > least or top == old.token else -np.inf
        acoustic = log_add(blank, label)
        if acoustic + old.bonus >= now.cutoff:
            beam.hypotheses[1 - now.side, now.offered] = old
            new = draft(beam)
            new.blank, new.label, new.acoustic = blank, label, acoustic
            if label > blank:
                new.end, new.peak = now.frame + 1, max(new.peak, repeat + peak_logp)
            offer(beam, settings.threshold)


@hot
def _normalize(now: Record, row: Records, peak: float) -> float:
    """Return the best token's log-probability. If the first frame is normalized, the rest are trusted."""
    if now.frame and now.normalized and peak <= 0:
        return peak
    logp = log_probability_of_peak(row, peak)
    now.normalized = (now.normalized or not now.frame) and abs(logp - peak) < 1e-3
    return peak if now.normalized and peak <= 0 else logp


@hot
def _feed(search: _Search, frame: Frame, job: Record) -> int:
    beam, settings, now = search.beam, search.settings, search.beam.progress[0]
    while job.fed < job.frames:
        row = array_at(locate_frame(frame, job.emissions, job.half, job.fed), len(frame.scores), frame.scores)
        peak = peak_of(row)
        if not np.isfinite(peak):
            return NOT_A_NUMBER
        margin = settings.phrase_margin if now.in_phrase else settings.token_margin
        count = pick_tokens(frame, row, peak, margin, settings.beam)
        peak_logp, top = _normalize(now, row, peak), index(frame.tokens[0])
        quiet = count == 1 and top == settings.blank
        if not quiet:
            if not make_room(beam, now.live * (count + 1) + 1, settings.keep_links):
                return NEEDS_ROOM
            begin_frame(beam)
            for k in range(count):  # the likeliest step first, so that the cutoff is tight at once
                if frame.tokens[k] != settings.blank:
                    _grow(search, index(frame.tokens[k]), frame.scores[k], frame.scores[k] + peak_logp)
                if k == 0:
                    _stay(search, row, peak, 0.0 if settings.beam == 1 else -margin, peak_logp, top)
            end_frame(beam, settings.beam)
            if not now.live:
                return BEAM_LOST
        elif not now.quiet:
            for i in range(now.live):
                hypothesis = beam.hypotheses[now.side, beam.live[i]]
                hypothesis.blank, hypothesis.label = hypothesis.acoustic, -np.inf
        now.quiet = quiet
        now.offset += peak_logp
        now.frame += 1
        job.fed += 1
    return DONE


@hot
def _finish(search: _Search, job_index: int, output: Output) -> None:
    """End every hypothesis, add up those that now spell the same text, and write out the best."""
    beam, fusion, now = search.beam, search.fusion, search.beam.progress[0]
    begin_frame(beam)
    for i in range(now.live):
        old, ending = beam.hypotheses[now.side, beam.live[i]], fusion.spelling.steps.shape[1] - 1
        _extend(search, old, ending, old.acoustic, False)
        draft(beam).key = _mix(draft(beam).text, 0, 0)
        # No outlook: a phrase that is not finished now never will be.
        draft(beam).bonus = weigh(fusion.weights, add_parts(draft(beam), NO_PARTS))
        offer(beam, np.inf)
    ended = beam.hypotheses[1 - now.side]
    for _ in range(min(search.settings.nbest, now.offered)):
        best = ended[0]
        for i in range(1, now.offered):
            if total(ended[i]) > total(best):
                best = ended[i]
        result = output.results[output.used[0]]
        result.total, result.acoustic = total(best) + now.offset, best.acoustic + now.offset
        set_parts(result, add_parts(best, NO_PARTS))
        result.job, result.first = job_index, output.used[1]
        result.last, link = result.first, best.link
        while beam.links[link].link != NO_LINK:  # the first link is the empty start; these are last to first
            output.tokens[result.last] = beam.links[link]
            result.last, link = result.last + 1, beam.links[link].link
        output.used[0], output.used[1] = output.used[0] + 1, result.last
        best.acoustic = -np.inf


@kernel("the CTC search")
def peek(beam: Beam, since: int, tokens: Records) -> tuple[int, int]:
    """Write the best path's tokens from frame `since` on, last first.

    Return how many there are, and how many of them some other hypothesis lacks.
    """
    now, links = beam.progress[0], beam.links
    hypotheses = beam.hypotheses[now.side]
    best = hypotheses[beam.live[0]]
    shared = best.link
    for i in range(now.live):
        hypothesis = hypotheses[beam.live[i]]
        if total(hypothesis) - hypothesis.credit > total(best) - best.credit:  # not a half-finished phrase
            best = hypothesis
        link = hypothesis.link
        while link != shared:
            link, shared = (links[link].link, shared) if link > shared else (link, links[shared].link)
    if best.link == NO_LINK:
        return 0, 0
    copy_token(best, tokens[0])
    count, unshared, link = 1, 1, best.link
    while links[link].link != NO_LINK and links[link].start >= since:
        tokens[count] = links[link]
        count, unshared, link = count + 1, unshared + (link > shared), links[link].link
    return count, unshared


@kernel("the CTC search")
def run(jobs: Records, beam: Beam, frame: Frame, fusion: Fusion, settings: Settings, output: Output) -> int:
    """Work through the jobs. After NEEDS_ROOM, call again with an enlarged beam to go on."""
    for job_index in range(len(jobs)):
        job = jobs[job_index]
        search = _Search(beam, fusion, array_at(job.phrases, job.phrase_nodes, fusion.listed), settings)
        if job.to_start:
            _start(search)
            job.to_start = False
        status = _feed(search, frame, job)
        if status != DONE:
            return status
        if job.to_finish:
            if not make_room(beam, beam.progress[0].live + 1, settings.keep_links):
                return NEEDS_ROOM
            _finish(search, job_index, output)
            job.to_finish = False
    return DONE
