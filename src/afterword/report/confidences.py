"""Measures of confidence."""

from typing import TYPE_CHECKING

from afterword.report.blocks import Blocks, Curves, Mark, Strong, Table

if TYPE_CHECKING:
    from afterword.confidence.calibration import CalibrationFit
    from afterword.metrics.confidence import Confidence

_USUAL_REVIEW = 0.1


def measures_of(confidence: "Confidence") -> dict[str, str]:
    values = confidence.nce, confidence.auroc, confidence.auprc, confidence.ece
    shown = ("n/a" if value is None else f"{value:.3f}" for value in values)
    return dict(zip(("NCE", "AUROC", "AUPRC", "ECE"), shown, strict=True))


def confidence_in_short(confidence: "Confidence") -> Blocks:
    kind = {True: "Calibrated confidences", False: "Uncalibrated confidences", None: "Confidences"}
    measures = ", ".join(f"{name} {value}" for name, value in measures_of(confidence).items())
    yield ""
    yield f"{kind[confidence.calibrated]}: {measures}."
    if confidence.review:
        usual = min(confidence.review, key=lambda each: abs(each.reviewed - _USUAL_REVIEW))
        yield (
            f"Review the {usual.reviewed:.0%} least sure words to catch {usual.caught:.0%} of the wrong "
            f"ones. That is {usual.errors_caught:.0%} of all errors, deletions included."
        )


def confidence_in_full(confidence: "Confidence") -> Blocks:
    yield from confidence_in_short(confidence)
    points = [(each.confidence, Mark(each.accuracy, None)) for each in confidence.reliability]
    yield Curves("Stated confidence", "Words that are right", [("Reliability", points)], square=True)
    if confidence.review:
        yield ""
        rows = [[f"{limit:.4f}", *(f"{x:.1%}" for x in shares)] for limit, *shares in confidence.review]
        yield Table(["Review up to", "Words", "Wrong words caught", "Errors caught"], rows)
    yield ""
    yield Table(
        ["Confidence", "Words", "Mean", "Right"],
        [
            [f"{low:.1f} to {high:.1f}", words, f"{stated:.1%}", f"{right:.1%}"]
            for low, high, words, stated, right in confidence.reliability
        ],
    )


def fit_in_full(fit: "CalibrationFit") -> Blocks:
    rows = {"raw": fit.raw, **fit.methods}
    yield Table(
        ["Method", *measures_of(fit.raw)],
        [[name, *measures_of(each).values()] for name, each in rows.items()],
    )
    yield (
        f"Cross-validated over {fit.clusters:,} {fit.held_out}, "
        f"on {fit.raw.words:,} words of which {fit.raw.wrong:,} are wrong."
    )
    yield Strong(f"Chosen: {fit.method}.")
