"""Three models on read and non-native speech, by group, and under babble noise. Finished work is reused.

An argument names a Dask scheduler.
"""

import json
import sys

from common import BOOKS, CACHE, DATA, TDT, WAV2VEC2, WHISPER, rows_of

import afterword as aw
from afterword.cli.drawing import draw
from afterword.cli.terminal import ProgressBar
from afterword.report.evaluations import evaluation_in_full

SCHEDULER = sys.argv[1] if len(sys.argv) > 1 else None
MODELS = [WAV2VEC2, WHISPER, TDT]
LIBRISPEECH, SPEECHOCEAN = (DATA / name / "eval.jsonl" for name in ("librispeech", "speechocean"))


def run(name, manifests, by=(), **options):
    with ProgressBar() as progress:
        scoring = aw.ScoringOptions(language="en", by=by)
        result = aw.evaluate(
            manifests,
            MODELS,
            output=CACHE / name,
            scoring=scoring,
            progress=progress,
            scheduler=SCHEDULER,
            **options,
        )
    draw(evaluation_in_full(result))
    return result


def sample():
    """Each speaker's first three utterances."""
    by_speaker = {}
    for row in rows_of(LIBRISPEECH):
        by_speaker.setdefault(row["speaker"], []).append(
            row | {"audio": str(LIBRISPEECH.parent / row["audio"])}
        )
    path = CACHE / "librispeech-sample.jsonl"
    CACHE.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for rows in by_speaker.values() for row in rows[:3]))
    return path


if __name__ == "__main__":
    texts = [BOOKS, DATA / "speechocean" / "domain.txt"]
    aw.write_report(
        run("sets", [LIBRISPEECH, SPEECHOCEAN], ["age_group", "gender"], training_text=texts),
        CACHE / "sets.html",
    )
    babble = DATA / "noise" / "coffee-shop.opus"
    aw.write_report(run("noise", sample(), noise=babble, snr=[20, 10, 5, 0]), CACHE / "noise.html")
