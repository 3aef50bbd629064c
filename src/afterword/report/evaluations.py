"""Several systems over several test sets and conditions."""

import itertools
from collections.abc import Sequence

from afterword.errors import counted, some
from afterword.evaluation.results import ConditionResult, Evaluation, SetResult
from afterword.grouping import rows_by
from afterword.report import scores
from afterword.report.blocks import Blocks, Curves, Mark, Strong, Table
from afterword.report.comparisons import (
    PAIR_HEADINGS,
    holm_note,
    pair_cells,
    pair_mark,
    pair_table,
    verdict_in_a_sentence,
)
from afterword.report.scores import mark
from afterword.report.wording import bounds, level, measure, percent
from afterword.scoring.results import Rated, headline


def evaluation_in_full(result: Evaluation) -> Blocks:
    yield from overview(result)
    yield ""
    yield verdict(result)
    for part in (differences, robustness, conditions, contamination):
        yield from part(result)
    for each in result.sets:
        if len(result.sets) > 1 and (
            each.systems[0].groups or each.systems[0].entities or each.systems[0].ladder
        ):
            yield ""
            yield Strong(each.name)
        yield from groups(each)
        yield from scores.entities(each.systems)
        yield from scores.ladder(each.systems, [score.ladder for score in each.systems])
    yield ""
    yield work_done(result)


def verdict(result: Evaluation) -> Strong:
    return verdict_in_a_sentence(result if len(result.sets) > 1 else result.sets[0], len(result.sets))


def work_done(result: Evaluation) -> str:
    return (
        f"Transcribed {counted(result.transcribed, 'utterance')} and reused {result.reused:,}. "
        f"The transcripts and results.csv are in {result.folder}"
    )


def overview(result: Evaluation) -> Blocks:
    first = result.sets[0].systems[0]
    cells = [
        (each.name, i, s, each.rtfx[str(s.name)]) for each in result.sets for i, s in enumerate(each.systems)
    ]
    averages = [("Macro average", i, each, each.rtfx) for i, each in enumerate(result.systems)]
    every: list[tuple[str, int, Rated, float]] = [*cells, *averages] if len(result.sets) > 1 else [*cells]
    yield Table(
        ["Test set", "System", measure(first), level(first.interval), "RTFx"],
        [
            ["" if i else name, s.name, percent(headline(s)), bounds(s.interval), f"{rtfx:,.1f}"]
            for name, i, s, rtfx in every
        ],
        2,
        [mark(score, i) for _, i, score, _ in every],
    )
    for each in result.sets:
        length = (
            f"{each.seconds / 3600:,.1f} hours"
            if each.seconds >= 7200
            else f"{each.seconds / 60:.1f} minutes"
        )
        unread = f" {each.left_out:,} more could not be read." if each.left_out else ""
        yield f"{each.name}: {length}, {' '.join(map(str, scores.basis(each.systems)))}{unread}"
    hardware = dict.fromkeys(each for system in result.systems for each in system.hardware)
    yield f"RTFx is seconds of audio per second of computing, on {'; '.join(hardware)}."


def differences(result: Evaluation) -> Blocks:
    if not result.pairs:
        return
    yield ""
    if len(result.sets) == 1:
        yield pair_table(result.pairs, sizing=False)
    else:
        named = [*((each.name, each.pairs) for each in result.sets), ("Macro average", result.pairs)]
        cells = [("" if i else name, pair) for name, pairs in named for i, pair in enumerate(pairs)]
        rows = [[name, pair.b, pair.a, *pair_cells(pair)] for name, pair in cells]
        marks = [pair_mark(pair) for _, pair in cells]
        yield Table(["Test set", "System", "Against", *PAIR_HEADINGS], rows, 3, marks, 0)
    yield "Differences are in points."
    yield from filter(None, holm_note(result.pairs))
    yield from filter(None, dict.fromkeys(pair.note for pair in result.pairs))


def robustness(result: Evaluation) -> Blocks:
    found = [(each.name, each.robustness) for each in result.systems if each.robustness]
    if not found:
        return
    rows: list[list[object]] = [
        [n, percent(r.in_distribution), percent(r.out_of_distribution)] for n, r in found
    ]
    headings = ["System", str(result.in_distribution), "Other sets"]
    yield ""
    if not any(each.interval for _, each in found):
        yield Table(headings, rows)
        yield "Effective robustness needs a second model, and a first whose rates are over 0 and under 100%."
        return
    for row, (_, each) in zip(rows, found, strict=True):
        if each.interval and each.effective is not None:
            row += percent(each.expected), f"{100 * each.effective:+.2f}", bounds(each.interval, "+")
        else:
            row += "", "n/a" if row is not rows[0] else "baseline", ""
    marks = [Mark(each.effective or 0, each.interval, i) for i, (_, each) in enumerate(found)]
    yield Table([*headings, "Expected", "Effective robustness", "95% interval"], rows, 1, marks, 0)
    yield (
        f"{result.in_distribution} is taken as in distribution. Expected is the rate on the other sets if "
        f"the odds of an error grew as they do for {found[0][0]}. Effective robustness is how many points "
        "lower the real rate is."
    )


def conditions(result: Evaluation) -> Blocks:
    for each in result.sets:
        for noise, places in rows_by(condition.noise for condition in each.conditions).items():
            chosen = [each.conditions[i] for i in places]
            yield ""
            yield Strong(f"{each.name} with {f'{noise} noise' if noise else 'reverberation'}")
            yield from _curves(each, chosen)
            named = [("clean", each.systems), *((condition.name, condition.systems) for condition in chosen)]
            rows = [[name, *(f"{percent(s.wer)} ({bounds(s.interval)})" for s in row)] for name, row in named]
            yield Table(["Condition", *(str(score.name) for score in each.systems)], rows)


def _curves(whole: SetResult, chosen: Sequence[ConditionResult]) -> Blocks:
    is_noise = chosen[0].noise is not None
    steps = [
        (x, each.systems) for each in chosen if isinstance(x := each.snr if is_noise else each.reverb, float)
    ]
    if not steps:
        return
    clean = 0.0
    if is_noise:  # one usual step beyond the quietest noise
        clean = steps[0][0] + max((a[0] - b[0] for a, b in itertools.pairwise(steps)), default=10)
    series = [
        (str(score.name), [(x, mark(row[i], i)) for x, row in [(clean, whole.systems), *steps]])
        for i, score in enumerate(whole.systems)
    ]
    label = "Signal-to-noise ratio, dB" if is_noise else "Reverberation time (RT60), s"
    yield Curves(label, measure(whole.systems[0]), series, falling=is_noise, clean=clean)


def contamination(result: Evaluation) -> Blocks:
    checked = [(each.name, each.contamination) for each in result.sets if each.contamination]
    if checked:
        yield ""
    for name, found in checked:
        if found.utterances:
            yield Strong(
                f"{name}: the training text holds sentences of {counted(found.utterances, 'utterance')} "
                f"({found.share:.1%}), such as {some(found.ids[:3])}.",
                "worse",
            )
        else:
            yield f"{name}: none of its sentences is in the training text."


def groups(each: SetResult) -> Blocks:
    return scores.groups_side_by_side(each.systems) if each.pairs else scores.groups(each.systems[0])
