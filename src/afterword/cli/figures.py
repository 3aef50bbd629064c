"""Scores, drawn for people."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from afterword.cli.confidences import show_confidence
from afterword.cli.scoring_options import ReportOptions
from afterword.cli.terminal import say
from afterword.cli.wording import bounds, described, level, measure, over, p_value, percent, show_table, unit
from afterword.errors import counted
from afterword.scoring.results import DiarizationScore, Score

_CONFUSIONS_SHOWN = 5


def show_score(score: Score | DiarizationScore, report: ReportOptions) -> None:
    say(f"{measure(score)} {percent(headline(score))} ({described(score.interval)})", "bold")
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
    show_basis([score])
    _show_groups(score)
    if isinstance(score, Score):
        if score.confidence:
            show_confidence(score.confidence)
        show_entities([score])
        show_ladder([score])
        _show_confusions(score, report)
        show_worst([score], report)


def headline(score: Score | DiarizationScore) -> float:
    return score.wer if isinstance(score, Score) else score.der


def figures_of(score: Score | DiarizationScore) -> dict[str, object]:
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
    if score.confidence and score.confidence.nce is not None:
        figures["NCE"] = f"{score.confidence.nce:.3f}"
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


def show_basis(scores: Sequence[Score | DiarizationScore]) -> None:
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
            rows = ([each.name, percent(each.der), *figures_of(each).values()] for each in groups)
            show_table([column, "DER", *figures_of(score)], rows)
            continue
        show_table(
            [
                column,
                measure(score),
                level(score.interval),
                "Over",
                f"{unit(score).title()}s",
                *figures_of(groups[0]),
            ],
            (
                [
                    each.name,
                    percent(each.wer),
                    bounds(each.interval),
                    over(each.interval),
                    each.reference_words,
                    *figures_of(each).values(),
                ]
                for each in groups
            ),
        )
        if gap := score.gaps.get(column):
            say(
                f"Widest gap: {gap.worst} is {100 * gap.difference:.2f} points above {gap.best} "
                f"({described(gap.interval, '+')}, {p_value(gap.p_value)})."
            )


def show_entities(scores: Sequence[Score]) -> None:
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


def show_ladder(scores: Sequence[Score]) -> None:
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


def show_worst(scores: Sequence[Score], report: ReportOptions) -> None:
    for score in scores if report.align else ():
        from afterword.cli.alignments import show_alignments

        if len(scores) > 1:
            say(f"\nAlignments of {score.name}", "bold underline")
        show_alignments(score, report.top)
