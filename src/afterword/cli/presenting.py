"""A result's way out: to the terminal or as JSON, to a report, and into the exit status."""

import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from afterword.cli.scoring_options import PairOptions, ReportOptions
from afterword.cli.terminal import note, print_json, say
from afterword.errors import InputError, counted

if TYPE_CHECKING:
    from afterword.report.blocks import Blocks
    from afterword.scoring.comparison import Comparison


def present(result: Any, shown: ReportOptions, in_full: Callable[[Any], "Blocks"]) -> None:
    """For a score, a comparison or an evaluation, with any alignments and confusions that are asked for."""
    from afterword.cli.drawing import draw
    from afterword.evaluation.results import Evaluation
    from afterword.scoring.comparison import Comparison
    from afterword.scoring.results import Score, to_json

    sets: Sequence[Any] = result.sets if isinstance(result, Evaluation) else [result]
    scores = [
        (score, f" on {each.name}" if len(sets) > 1 else "")
        for each in sets
        for score in (each.systems if isinstance(each, Comparison) else [each])
        if isinstance(score, Score)
    ]
    if not shown.as_json:
        draw(in_full(result))
        for score, place in scores if shown.align else ():
            from afterword.cli.alignments import show_alignments

            if len(scores) > 1:
                say(f"\nAlignments of {score.name}{place}", "bold underline")
            show_alignments(score, shown.top)
        return
    data = to_json(result)
    rows = (row for each in data.get("sets", [data]) for row in each.get("systems", [each]))
    for (score, _), row in zip(scores, rows, strict=False):  # diarization has rows, but no words
        if shown.top is not None:
            row["confusions"] = to_json(score.top_confusions(shown.top or sys.maxsize))
        if shown.align:
            row["alignments"] = to_json(list(itertools.islice(score.alignments(), shown.top or None)))
    print_json(data)


def show(result: Any, as_json: bool, in_full: Callable[[Any], "Blocks"]) -> None:
    """For a result that holds no alignments."""
    from afterword.cli.drawing import draw
    from afterword.scoring.results import to_json

    if as_json:
        print_json(to_json(result))
    else:
        draw(in_full(result))


def check_report(path: Path | None, inputs: Iterable[object]) -> None:
    if path:
        from afterword.report import page

        page.check_report(path, inputs)


def check_outside(report: Path | None, folder: Path, kind: str) -> None:
    """A recipe or a model may be passed on, and its report holds the test set."""
    if report and report.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"would put the test set's transcripts into the {kind}. Write it elsewhere", report)


@contextlib.contextmanager
def reported(result: Any, path: Path | None, keywords: Path | None, private: bool = False) -> Iterator[None]:
    """Write the report once the result is printed, even if that ends in a closed pipe, as with `| head`."""
    try:
        yield
    finally:
        if path:
            from afterword.report.page import write_report

            write_report(result, path, inputs=keywords or (), private=private)
            note(f"Report: {path}")


def check_gates(
    result: "Comparison[Any]", shown: ReportOptions, pairs: PairOptions, unread: Sequence[str] = ()
) -> None:
    """Exit with 1 if a gate fails. Among several systems the first is the baseline, and is not judged."""
    from afterword.scoring.results import headline

    failures = []
    for system in result.systems[1:] or result.systems:
        if shown.fail_above is not None and headline(system) > shown.fail_above + 1e-12:
            failures.append(f"{system.name} has {headline(system):.2%} errors, above {shown.fail_above:.2%}")
    for pair in result.pairs[: len(result.systems) - 1] if pairs.fail_if_worse else ():
        if pair.verdict == "worse":
            failures.append(f"{pair.b} is worse than {pair.a}")
    for failure in failures:
        note(f"Failed: {failure}.", "red")
    if unread:
        note(f"Left out {counted(len(unread), 'utterance')} that could not be read.", "red")
    if failures or unread:
        raise Exit(1)
