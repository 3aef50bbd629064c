"""Scoring who spoke when, over recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from afterword.errors import InputError, some
from afterword.formats.scored.entries import Transcripts
from afterword.formats.scored.joining import Group, by_recording
from afterword.formats.scored.stretches import Stretches, stretches_for
from afterword.metrics.diarization import Seconds, diarization_errors
from afterword.records import Turn
from afterword.scoring.options import ScoringOptions
from afterword.scoring.results import DiarizationScore, rate
from afterword.scoring.streams import check_speakers
from afterword.stats.interval import numbered, rate_interval
from afterword.stats.paired import Tally


def score_turns(
    reference: Transcripts,
    systems: Sequence[Transcripts],
    names: Sequence[str],
    stretches: Stretches | None,
    options: ScoringOptions,
) -> list[DiarizationScore]:
    if unknown := [name for name in options.by if name.lower() != "recording"]:
        raise InputError(f"diarization can be grouped by 'recording' only, not by {some(unknown)}")
    recordings, ours, joined = by_recording(reference, systems, channels=False)
    regions: list[list[Turn] | None] = [None] * len(recordings)
    notes: list[str] = []
    if stretches is not None:
        stretches, notes = stretches_for(recordings, stretches)
        regions = [[Turn(*each) for each in stretches.get(name, ())] for name in recordings]
    scores = []
    for name, system, (groups, own_notes) in zip(names, systems, joined, strict=True):
        errors = {
            recording: diarization_errors(
                _turns(a, reference), _turns(b, system), region, options.collar or 0, options.skip_overlap
            )
            for recording, a, b, region in zip(recordings, ours, groups, regions, strict=True)
            if region != []
        }
        if not any(seconds.speech for seconds, _ in errors.values()):
            raise InputError("has no speech where it is scored, so there is no error rate", reference.path)
        each = {
            recording: _summary(recording, [result], options)
            for recording, result in errors.items()
            if options.by
        }
        whole = _summary(name, list(errors.values()), options)
        scores.append(replace(whole, notes=(*own_notes, *notes), groups=dict.fromkeys(options.by, each)))
    return scores


def _turns(group: Group, source: Transcripts) -> list[Turn]:
    group = [entry for entry in group if entry.speaker or entry.text or not source.nist]  # not an STM's gaps
    turns = [
        Turn(e.start, e.end, e.speaker)
        for e in group
        if e.start is not None and e.end is not None and e.speaker
    ]
    if len(turns) < len(group):
        raise InputError("lacks times or speakers, which DER needs. Give an RTTM file", source.path)
    check_speakers((turn.speaker for turn in turns), source.path)
    return turns


def _summary(
    name: str, results: list[tuple[Seconds, list[float]]], options: ScoringOptions
) -> DiarizationScore:
    table = np.array([seconds for seconds, _ in results])
    total, jaccard = Seconds(*table.sum(0).tolist()), [error for _, errors in results for error in errors]
    tally = Tally(table[:, 1:].sum(1), table[:, 0], numbered("recordings", range(len(results))))
    estimate = rate_interval(*tally)
    return DiarizationScore(
        name=name,
        der=rate(sum(total[1:]), total.speech),
        missed=rate(total.missed, total.speech),
        false_alarm=rate(total.false_alarm, total.speech),
        confusion=rate(total.confusion, total.speech),
        jer=rate(sum(jaccard), len(jaccard)),
        speech_seconds=total.speech,
        recordings=len(results),
        collar=options.collar or 0.0,
        skip_overlap=options.skip_overlap,
        interval=estimate.interval,
        standard_error=estimate.standard_error,
        notes=(),
        tally=tally,
    )
