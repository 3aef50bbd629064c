"""Measures of confidence, drawn for people."""

from typing import TYPE_CHECKING

from afterword.cli.terminal import say
from afterword.cli.wording import show_table

if TYPE_CHECKING:
    from afterword.confidence.calibration import CalibrationFit
    from afterword.metrics.confidence import Confidence

_USUAL_REVIEW = 0.1


def measures_of(confidence: "Confidence") -> dict[str, str]:
    values = confidence.nce, confidence.auroc, confidence.auprc, confidence.ece
    shown = ("n/a" if value is None else f"{value:.3f}" for value in values)
    return dict(zip(("NCE", "AUROC", "AUPRC", "ECE"), shown, strict=True))


def summarize_confidence(confidence: "Confidence") -> None:
    kind = {True: "Calibrated confidences", False: "Uncalibrated confidences", None: "Confidences"}
    measures = ", ".join(f"{name} {value}" for name, value in measures_of(confidence).items())
    say(f"\n{kind[confidence.calibrated]}: {measures}.")
    if confidence.review:
        usual = min(confidence.review, key=lambda each: abs(each.reviewed - _USUAL_REVIEW))
        say(
            f"Review the {usual.reviewed:.0%} least sure words to catch {usual.caught:.0%} of the wrong "
            f"ones. That is {usual.errors_caught:.0%} of all errors, deletions included."
        )


def show_fit(fit: "CalibrationFit") -> None:
    rows = {"raw": fit.raw, **fit.methods}
    show_table(
        ["Method", *measures_of(fit.raw)],
        ([name, *measures_of(each).values()] for name, each in rows.items()),
    )
    say(
        f"Cross-validated over {fit.clusters:,} {fit.held_out}, "
        f"on {fit.raw.words:,} words of which {fit.raw.wrong:,} are wrong."
    )
    say(f"Chosen: {fit.method}.", "bold")


def show_confidence(confidence: "Confidence") -> None:
    summarize_confidence(confidence)
    if confidence.review:
        say("")
        rows = ([f"{limit:.4f}", *(f"{x:.1%}" for x in shares)] for limit, *shares in confidence.review)
        show_table(["Review up to", "Words", "Wrong words caught", "Errors caught"], rows)
    say("")
    show_table(
        ["Confidence", "Words", "Mean", "Right"],
        (
            [f"{low:.1f} to {high:.1f}", words, f"{stated:.1%}", f"{right:.1%}"]
            for low, high, words, stated, right in confidence.reliability
        ),
    )
