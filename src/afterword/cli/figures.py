"""Scores, comparisons and adaptations, drawn for people."""

import itertools
import shlex
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from afterword.cli.scoring_options import ReportOptions
from afterword.cli.terminal import say
from afterword.cli.wording import bounds, described, level, measure, over, p_value, percent, show_table, unit
from afterword.errors import counted
from afterword.metrics.changes import WordChange
from afterword.scoring.comparison import Comparison, Pair
from afterword.scoring.results import DiarizationScore, Score, rate

if TYPE_CHECKING:
    from afterword.adapt.job import Adaptation

_CHANGES_SHOWN = 10
_CONFUSIONS_SHOWN = 5
_PAIRS_IN_WORDS = 3
_VERDICTS = {
    "better": ("is better than", "bold green"),
    "worse": ("is worse than", "bold red"),
    "undecided": ("cannot be told apart from", "bold yellow"),
}


def show_score(score: Score | DiarizationScore, report: ReportOptions) -> None:
    say(f"{measure(score)} {percent(_rate(score))} ({described(score.interval)})", "bold")
    if isinstance(score, DiarizationScore):
        parts = map(percent, (score.missed, score.false_alarm, score.confusion, score.jer))
        say("Missed {}, false alarm {}, confusion {}. JER {}.".format(*parts))
    else:
        say(
            f"{counted(score.errors, 'error')}: {score.substitutions:,} substituted, "
            f"{score.deletions:,} deleted, {score.insertions:,} inserted. "
            f"SER {percent(score.ser)}, MER {percent(score.mer)}, WIL {percent(score.wil)}."
        )
        _show_extras(score)
    _show_basis([score])
    _show_groups(score)
    if isinstance(score, Score):
        _show_entities([score])
        _show_ladder([score])
        _show_confusions(score, report)
        _show_alignments([score], report)


def show_comparison(comparison: Comparison[Any], report: ReportOptions) -> None:
    first, systems = comparison.systems[0], comparison.systems
    figures = [_figures(score) for score in systems]
    names = list(dict.fromkeys(name for each in figures for name in each))
    show_table(
        ["System", measure(first), level(first.interval), *names],
        (
            [
                score.name,
                percent(_rate(score)),
                bounds(score.interval),
                *(own.get(name, "") for name in names),
            ]
            for score, own in zip(systems, figures, strict=True)
        ),
    )
    _show_basis(systems)
    if len(comparison.pairs) > _PAIRS_IN_WORDS:
        _show_pair_table(comparison.pairs)
    for pair in comparison.pairs if len(comparison.pairs) <= _PAIRS_IN_WORDS else ():
        _show_pair(pair)
    if len(comparison.pairs) > 1:
        say(f"\nIntervals and p-values have Holm's correction for {len(comparison.pairs)} pairs.")
    for pair in comparison.pairs[: len(systems) - 1]:
        _show_pair_by_group(pair)
    if isinstance(first, Score):
        _show_entities(systems)
        _show_ladder(systems)
        _show_alignments(systems, report)


def show_adaptation(result: "Adaptation", report: ReportOptions) -> None:
    show_comparison(result, report)
    if result.fixed or result.broken:
        say("")
        totals = [sum(change.times for change in side) for side in (result.fixed, result.broken)]
        sides = _changes(result.fixed, fixed=True), _changes(result.broken, fixed=False)
        show_table(
            [f"Fixed ({totals[0]:,})", f"Broken ({totals[1]:,})"],
            itertools.zip_longest(*sides, fillvalue=""),
            2,
        )
    tuning = result.tuning
    say(
        f"\nTuned on {counted(tuning.utterances, 'other utterance')}, where errors went from "
        f"{tuning.unadapted_errors:,} to {tuning.adapted_errors:,}."
    )
    if result.weights:
        say("Weights: " + ", ".join(f"{name} {value:.2f}" for name, value in asdict(result.weights).items()))
    for note in result.notes:
        say(note)
    say(f"To use it: afterword transcribe AUDIO --model {shlex.quote(result.recipe)}")


def _rate(score: Score | DiarizationScore) -> float:
    return score.wer if isinstance(score, Score) else score.der


def _figures(score: Score | DiarizationScore) -> dict[str, object]:
    if isinstance(score, DiarizationScore):
        rates = {
            "Missed": score.missed,
            "False alarm": score.false_alarm,
            "Confusion": score.confusion,
            "JER": score.jer,
        }
        return {name: percent(value) for name, value in rates.items()}
    figures: dict[str, object] = {"Errors": score.errors, "Sub": score.substitutions}
    figures |= {"Del": score.deletions, "Ins": score.insertions}
    if score.keywords:
        figures |= {"B-WER": percent(score.keywords.b_wer), "U-WER": percent(score.keywords.u_wer)}
    if score.oracle:
        figures["Oracle"] = percent(score.oracle.wer)
    return figures


def _show_extras(score: Score) -> None:
    if listed := score.keywords:
        say(
            f"B-WER {percent(listed.b_wer)} on {counted(listed.reference_words, 'listed word')}, "
            f"U-WER {percent(listed.u_wer)} on the rest. "
            f"Precision {percent(listed.precision)}, recall {percent(listed.recall)}."
        )
    if oracle := score.oracle:
        say(
            f"Oracle {measure(score)} {percent(oracle.wer)} ({counted(oracle.errors, 'error')}), "
            f"from lists of up to {oracle.depth:,}."
        )
    if timing := score.timing:
        say(
            f"Correct words start {1000 * timing.start_error:,.0f} ms and end "
            f"{1000 * timing.end_error:,.0f} ms off on average; {timing.within_tolerance:.1%} of boundaries "
            f"are within {1000 * timing.tolerance:.0f} ms."
        )
    if score.confidence and score.confidence.nce is not None:
        say(f"The confidences have an NCE of {score.confidence.nce:.3f}.")


def _show_basis(scores: Sequence[Score | DiarizationScore]) -> None:
    first = scores[0]
    if isinstance(first, DiarizationScore):
        say(
            f"{first.speech_seconds:,.0f} s of speech in {counted(first.recordings, 'recording')}; collar: "
            f"{first.collar:g} s each side; overlap {'skipped' if first.skip_overlap else 'scored'}."
        )
    else:
        size = f"{counted(first.reference_words, unit(first))} in {counted(first.utterances, 'utterance')}"
        costs = "" if first.costs == "unit" else f"; costs: {first.costs}"
        say(f"{size}; normalizer: {first.normalizer}{costs}.")
    for note in dict.fromkeys(note for score in scores for note in score.notes):
        say(note)


def _show_groups(score: Score | DiarizationScore) -> None:
    for column, values in score.groups.items():
        say("")
        groups: list[Any] = list(values.values())
        if isinstance(score, DiarizationScore):
            rows = ([each.name, percent(each.der), *_figures(each).values()] for each in groups)
            show_table([column, "DER", *_figures(score)], rows)
            continue
        show_table(
            [
                column,
                measure(score),
                level(score.interval),
                "Over",
                f"{unit(score).title()}s",
                *_figures(groups[0]),
            ],
            (
                [
                    each.name,
                    percent(each.wer),
                    bounds(each.interval),
                    over(each.interval),
                    each.reference_words,
                    *_figures(each).values(),
                ]
                for each in groups
            ),
        )
        if gap := score.gaps.get(column):
            say(
                f"Widest gap: {gap.worst} is {100 * gap.difference:.2f} points above {gap.best} "
                f"({described(gap.interval, '+')}, {p_value(gap.p_value)})."
            )


def _show_entities(scores: Sequence[Score]) -> None:
    if kinds := scores[0].entities:
        say("")
        show_table(
            ["Entity", "Count", *(["Recall"] if len(scores) == 1 else [str(score.name) for score in scores])],
            (
                [
                    kind,
                    first.occurrences,
                    *(percent(s.entities[kind].recall if kind in s.entities else None) for s in scores),
                ]
                for kind, first in kinds.items()
            ),
        )


def _show_ladder(scores: Sequence[Score]) -> None:
    first = scores[0]
    if first.ladder:
        say("")
        names = [measure(first), "Errors"] if len(scores) == 1 else [str(score.name) for score in scores]
        rows = (
            [
                rungs[0].step,
                *(percent(each.wer) for each in rungs),
                *[rungs[0].errors] * (len(rungs) == 1),
                rungs[0].reference_words,
            ]
            for rungs in zip(*(score.ladder for score in scores), strict=True)
        )
        show_table(["After step", *names, "N"], rows)


def _show_confusions(score: Score, report: ReportOptions) -> None:
    if score.errors and (
        top := score.top_confusions(_CONFUSIONS_SHOWN if report.top is None else report.top or sys.maxsize)
    ):
        say("")
        columns = (
            [f"{' -> '.join(filter(None, each[:2]))} ({each.times:,})" for each in kind] for kind in top
        )
        show_table(["Substituted", "Deleted", "Inserted"], itertools.zip_longest(*columns, fillvalue=""), 3)


def _show_alignments(scores: Sequence[Score], report: ReportOptions) -> None:
    for score in scores if report.align else ():
        from afterword.cli.alignments import show_alignments

        if len(scores) > 1:
            say(f"\nAlignments of {score.name}", "bold underline")
        show_alignments(score, report.top)


def _show_pair(pair: Pair) -> None:
    relation, style = _VERDICTS[pair.verdict]
    change = "as many errors"
    if pair.difference:
        share = f"{rate(abs(pair.difference), before):.1%} " if (before := _rate(pair.scores[0])) else ""
        change = f"{share}{'fewer' if pair.difference < 0 else 'more'} errors"
    say(f"\nVerdict: {pair.verdict}. {pair.b} {relation} {pair.a}, with {change}.", style)
    say(
        f"Difference {pair.difference * 100:+.2f} points "
        f"({described(pair.interval, '+')}, {p_value(pair.p_value)})."
    )
    if pair.note:
        say(pair.note)
    if (test := pair.mapsswe) and test.standard_deviation > 0:
        say(
            f"For these speakers only, MAPSSWE gives z = {test.z:.2f} "
            f"over {counted(test.segments, 'segment')}, {p_value(test.p_value)}."
        )
    if (size := pair.sample_size) and (pair.verdict == "undecided" or size.gain != abs(pair.difference)):
        say(
            f"A true gain of {100 * size.gain:.2f} points needs about {size.needed:,} {size.of} "
            f"to show, at {size.power:.0%} power."
        )


def _pair_cells(pair: Pair) -> list[str]:
    return [
        f"{pair.difference * 100:+.2f}",
        bounds(pair.interval, "+"),
        p_value(pair.p_value).lstrip("p ="),
        pair.verdict,
    ]


def _show_pair_table(pairs: Sequence[Pair]) -> None:
    say("")
    rows = (
        [pair.b, pair.a, *_pair_cells(pair), pair.sample_size.needed if pair.sample_size else ""]
        for pair in pairs
    )
    needed = f"{pairs[0].interval.resampled.title()} needed"
    show_table(["System", "Against", "Difference", "Interval", "p", "Verdict", needed], rows, 2)


def _show_pair_by_group(pair: Pair) -> None:
    for column, values in pair.groups.items():
        say("")
        rows = (
            [
                value,
                *(percent(_rate(score)) for score in each.scores),
                over(each.interval),
                *_pair_cells(each),
            ]
            for value, each in values.items()
        )
        show_table([column, pair.a, pair.b, "Over", "Difference", "Interval", "p", "Verdict"], rows)
        say("Intervals and p-values have Holm's correction for the number of groups.")


def _changes(changes: Sequence[WordChange], *, fixed: bool) -> list[str]:
    lines = []
    for word, wrong, times in changes[:_CHANGES_SHOWN]:
        before, after = (text or "(nothing)" for text in ((wrong, word) if fixed else (word, wrong)))
        lines.append(f"{before} -> {after}" + (f" (x{times})" if times > 1 else ""))
    if rest := sum(change.times for change in changes[_CHANGES_SHOWN:]):
        lines.append(f"and {rest:,} more")
    return lines
