"""Scoring files and folders, of any format."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from afterword.errors import InputError
from afterword.formats.files import read_text
from afterword.formats.scored.entries import Layout, Transcripts
from afterword.formats.scored.joining import by_recording, join
from afterword.formats.scored.nist import read_uem
from afterword.formats.scored.reading import read_sides
from afterword.formats.scored.stretches import Stretches, within
from afterword.garbage import seldom_collected
from afterword.scoring.aligner import System
from afterword.scoring.options import MEETING_METRICS, ScoringOptions
from afterword.scoring.references import References, texts_of
from afterword.scoring.results import DiarizationScore, Score
from afterword.scoring.scorer import Scorer
from afterword.scoring.turns import score_turns


@seldom_collected()
def score_each(
    reference: Path,
    hypotheses: Sequence[Path],
    options: ScoringOptions,
    columns: Sequence[str] | None = None,
    hypothesis_columns: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
) -> list[Score] | list[DiarizationScore]:
    ours, theirs = read_sides(reference, hypotheses, columns, hypothesis_columns)
    stretches = read_uem(read_text(Path(options.uem)), Path(options.uem)) if options.uem else None
    wordless = [side for side in (ours, *theirs) if side.speech_only]
    is_der = options.metric == "der" or (wordless and options.metric is None)
    if wordless and not is_der:
        raise InputError(
            f"is RTTM, which has no words for {options.metric}. Leave out --metric", wordless[0].path
        )
    scores: list[Any] = (score_turns if is_der else score_words)(
        ours, theirs, names or _names(hypotheses), stretches, options
    )
    shared = [reference, *([Path(options.uem)] if options.uem else [])]
    return [replace(each, inputs=[*shared, path]) for each, path in zip(scores, hypotheses, strict=True)]


def score_words(
    ours: Transcripts,
    theirs: Sequence[Transcripts],
    names: Sequence[str],
    stretches: Stretches | None,
    options: ScoringOptions,
) -> list[Score]:
    options.check_for_words()
    notes: list[str] = []
    if stretches is not None:
        (ours, *theirs), notes = within([ours, *theirs], stretches)
    if options.metric in MEETING_METRICS:
        for side in (ours, *theirs):
            _check_streams(side, options.metric, side is ours)
        unnamed = [
            side for side in theirs if not any(entry.speaker or entry.channel for entry in side.entries)
        ]
        notes += [f"{side.path} names no speakers, so it is one stream." for side in unnamed]
        ids, groups, joined = by_recording(ours, theirs, channels=False)
        ours = replace(ours, layout=Layout.SEGMENTS)
    else:
        ids, groups, joined = join(ours, theirs, options.whole_recordings)
    scorer = Scorer(References.of_groups(ids, groups, ours, options), options)
    return [
        scorer.score(
            System(texts_of(each.groups), name, each.groups, [*notes, *each.notes], side.nist, side.path)
        )
        for name, side, each in zip(names, theirs, joined, strict=True)
    ]


def _check_streams(side: Transcripts, metric: str, reference: bool) -> None:
    needs_speakers = reference and metric != "orcwer" and side.layout is not Layout.WORDS
    if needs_speakers and not any(entry.speaker for entry in side.entries):
        raise InputError(
            f"names no speakers, which {metric} needs. Give STM, SegLST or a 'speaker' column", side.path
        )
    if side.layout is Layout.IDS and not all(entry.recording for entry in side.entries):
        raise InputError(f"names no recordings, which {metric} needs. Add a 'recording' column", side.path)


def _names(paths: Sequence[Path]) -> list[str]:
    for names in (
        [path.name if path.is_dir() else path.stem for path in paths],
        [str(path) for path in paths],
    ):
        if len(set(names)) == len(names) and all(names):
            return names
    return [f"{path} ({i})" for i, path in enumerate(paths, 1)]
