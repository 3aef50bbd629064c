"""Scores, comparisons and adaptations, drawn for people."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from rich.table import Table

from afterword.cli.terminal import console, harmless, say
from afterword.errors import counted
from afterword.metrics.changes import WordChange
from afterword.stats.comparison import Comparison, Pair
from afterword.stats.interval import Interval
from afterword.stats.scoring import Score

if TYPE_CHECKING:
    from afterword.adapt.job import Adaptation

_CHANGES_SHOWN = 10
_VERDICTS = {
    "better": ("is better than", "bold green"),
    "worse": ("is worse than", "bold red"),
    "undecided": ("cannot be told apart from", "bold yellow"),
}


def show_score(score: Score) -> None:
    say(f"{_measure(score)} {_percent(score.wer)} ({_described(score.interval)})", "bold")
    say(
        f"{counted(score.errors, 'error')}: {score.substitutions:,} substituted, "
        f"{score.deletions:,} deleted, {score.insertions:,} inserted. "
        f"{_percent(score.ser)} of utterances have an error."
    )
    if listed := score.keywords:
        say(
            f"B-WER {_percent(listed.b_wer)} on {counted(listed.reference_words, 'listed word')}, "
            f"U-WER {_percent(listed.u_wer)} on the rest. "
            f"Precision {_percent(listed.precision)}, recall {_percent(listed.recall)}."
        )
    _show_basis([score])


def show_comparison(comparison: Comparison) -> None:
    first = comparison.systems[0]
    headings = [_measure(first), f"{first.interval.level:.0%} interval", "Errors", "Sub", "Del", "Ins"]
    table = _table("System", *headings, *(["B-WER", "U-WER"] if first.keywords else []))
    for column in table.columns[1:]:
        column.justify = "right"
    for score in comparison.systems:
        counts = (score.errors, score.substitutions, score.deletions, score.insertions)
        listed = (score.keywords.b_wer, score.keywords.u_wer) if score.keywords else ()
        cells = [
            _percent(score.wer),
            _bounds(score.interval),
            *(f"{n:,}" for n in counts),
            *map(_percent, listed),
        ]
        table.add_row(harmless(str(score.name)), *cells)
    console().print(table)
    _show_basis(comparison.systems)
    rates = {score.name: score.wer for score in comparison.systems}
    for pair in comparison.pairs:
        say("")
        _show_pair(pair, rates[pair.a])


def show_adaptation(result: "Adaptation") -> None:
    show_comparison(result)
    if result.fixed or result.broken:
        say("")
        totals = [sum(change.times for change in side) for side in (result.fixed, result.broken)]
        table = _table(f"Fixed ({totals[0]:,})", f"Broken ({totals[1]:,})")
        table.add_row(_changes(result.fixed, fixed=True), _changes(result.broken, fixed=False))
        console().print(table)
    say("")
    tuning = result.tuning
    say(
        f"Tuned on {counted(tuning.utterances, 'other utterance')}, where errors went from "
        f"{tuning.unadapted_errors:,} to {tuning.adapted_errors:,}."
    )
    if result.weights:
        say("Weights: " + ", ".join(f"{name} {value:.2f}" for name, value in asdict(result.weights).items()))
    for note in result.notes:
        say(note)
    say(f"To use it: afterword transcribe AUDIO --model {shlex.quote(result.recipe)}")


def _show_pair(pair: Pair, rate_of_a: float) -> None:
    relation, style = _VERDICTS[pair.verdict]
    change = "as many errors"
    if pair.difference:
        share = f"{abs(pair.difference) / rate_of_a:.1%} " if rate_of_a else ""
        change = f"{share}{'fewer' if pair.difference < 0 else 'more'} errors"
    say(f"Verdict: {pair.verdict}. {pair.b} {relation} {pair.a}, with {change}.", style)
    p_value = "p < 0.001" if pair.p_value < 0.001 else f"p = {pair.p_value:.3f}"
    say(f"Difference {pair.difference * 100:+.2f} points ({_described(pair.interval, '+')}, {p_value}).")
    if pair.note:
        say(pair.note)


def _show_basis(scores: Sequence[Score]) -> None:
    first = scores[0]
    size = counted(first.reference_words, "character" if first.unit == "char" else "word")
    say(f"{size} in {counted(first.utterances, 'utterance')}; normalizer: {first.normalizer}.")
    for note in dict.fromkeys(note for score in scores for note in score.notes):
        say(note)


def _changes(changes: Sequence[WordChange], *, fixed: bool) -> str:
    lines = []
    for word, wrong, times in changes[:_CHANGES_SHOWN]:
        before, after = (text or "(nothing)" for text in ((wrong, word) if fixed else (word, wrong)))
        lines.append(f"{before} -> {after}" + (f" (x{times})" if times > 1 else ""))
    if rest := sum(change.times for change in changes[_CHANGES_SHOWN:]):
        lines.append(f"and {rest:,} more")
    return harmless("\n".join(lines))


def _table(*headings: str) -> Table:
    return Table(*headings, box=None, pad_edge=False)


def _measure(score: Score) -> str:
    return "CER" if score.unit == "char" else "WER"


def _percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.2%}"


def _bounds(interval: Interval, sign: str = "") -> str:
    bounded = math.isfinite(interval.high)
    return f"{interval.low * 100:{sign}.2f} to {interval.high * 100:{sign}.2f}" if bounded else "unknown"


def _described(interval: Interval, sign: str = "") -> str:
    over = counted(interval.clusters, interval.resampled.removesuffix("s"))
    return f"{interval.level:.0%} interval {_bounds(interval, sign)}, over {over}"
