"""Training and perplexity beside KenLM. Needs `lmplz` and `build_binary` on PATH, and the `kenlm` module."""

import lzma
import os
import subprocess
import sys
import time

import kenlm
from common import BOOKS, CACHE, DATA, cached, rows_of, table

import afterword as aw


def timed(*commands):
    """Return the seconds and peak gigabytes of running the commands one after another."""
    start, peak = time.perf_counter(), 0
    for command in commands:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0, command
        peak = max(peak, usage.ru_maxrss / 1e6)
    return f"{time.perf_counter() - start:.1f} s", f"{peak:.2f} GB"


def main():
    text = cached("books.txt", lambda path: path.write_bytes(lzma.decompress(BOOKS.read_bytes())))
    arpa, binary, native = (CACHE / f"trained.{suffix}" for suffix in ("arpa", "bin", "ngram"))
    aw.NgramModel.train(["compile first"])
    lmplz = ["lmplz", "-o", "4", "-S", "1500M", "-T", CACHE, "--text", text, "--arpa", arpa]
    theirs = timed(lmplz, ["build_binary", arpa, binary])
    ours = timed([sys.executable, "-m", "afterword", "lm", "train", text, "-o", native])

    lines = [row["text"] for row in rows_of(DATA / "librispeech" / "eval.jsonl")]
    peer, lm = kenlm.Model(str(binary)), aw.NgramModel.load(native)
    scores = [score for line in lines for score, _, _ in peer.full_scores(line)]
    own = [score / 2.302585093 for line in lines for score in lm.token_scores(line.lower().split())]
    table(
        ["Trainer", "Time", "Peak memory", "File", "Perplexity"],
        [
            [name, *cost, f"{path.stat().st_size / 1e6:.0f} MB", f"{perplexity:.4f}"]
            for name, cost, path, perplexity in [
                ("lmplz, then build_binary", theirs, binary, 10 ** (-sum(scores) / len(scores))),
                ("afterword lm train", ours, native, lm.perplexity(lines).perplexity),
            ]
        ],
    )
    gap = max(abs(a - b) for a, b in zip(scores, own, strict=True))
    print(f"Largest difference in a token's log10 score: {gap:.1e}")
    for name, load in (("KenLM", kenlm.Model), ("Afterword", aw.NgramModel.load)):
        start = time.perf_counter()
        load(str(arpa))
        print(f"{name} reads the ARPA file in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
