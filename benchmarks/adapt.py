"""The whole job through the command line: tune on `tune`, report on `eval`."""

import itertools
import json
import subprocess
import sys
import time

from common import BOOKS, CACHE, DATA, PARAKEET, WAV2VEC2, table

TEXTS = {"speechocean": DATA / "speechocean" / "domain.txt", "librispeech": BOOKS}


def adapt(model, corpus):
    command = [
        sys.executable,
        "-m",
        "afterword",
        "adapt",
        "--model",
        model,
        "--text",
        TEXTS[corpus],
        "--json",
    ]
    command += ["--dev", DATA / corpus / "tune.jsonl", "--test", DATA / corpus / "eval.jsonl"]
    start = time.perf_counter()
    done = subprocess.run([*command, "-o", CACHE / "recipe"], stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout)
    (before, after), (pair,) = result["systems"], result["pairs"]
    return [
        *(
            model,
            corpus,
            f"{before['wer']:.2%}",
            f"{after['wer']:.2%}",
            f"{1 - after['wer'] / before['wer']:.1%}",
        ),
        f"{pair['interval']['low'] * 100:+.2f} to {pair['interval']['high'] * 100:+.2f}",
        *(pair["verdict"], f"{time.perf_counter() - start:.0f} s"),
    ]


if __name__ == "__main__":
    table(
        ["Model", "Data", "Unadapted", "Adapted", "Fewer errors", "95% interval, points", "Verdict", "Time"],
        [adapt(*case) for case in itertools.product((WAV2VEC2, PARAKEET), TEXTS)],
    )
