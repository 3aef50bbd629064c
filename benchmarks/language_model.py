"""N-gram models beside KenLM. Needs `lmplz` and `build_binary` on PATH, and the `kenlm` module."""

import lzma
import math
import os
import subprocess
import sys
import time
from collections import Counter

import kenlm
import numpy as np
from common import BOOKS, CACHE, DATA, cached, race, rows_of, table

import afterword as aw

ARPA, BINARY, NATIVE, SPARE = (CACHE / f"trained.{suffix}" for suffix in ("arpa", "bin", "ngram", "spare"))
LM = [sys.executable, "-m", "afterword", "lm"]
PEAK = "import os, subprocess as s, sys; print(os.wait4(s.Popen(sys.argv[1:], stdout=2).pid, 0)[2].ru_maxrss)"


def timed(*commands, output):
    """Return the seconds, peak memory and file size of running the commands one after another."""
    output.unlink(missing_ok=True)
    os.sync()
    start = time.perf_counter()
    # From a small parent, because a child's peak starts at its parent's size.
    runs = [subprocess.run([sys.executable, "-c", PEAK, *each], capture_output=True) for each in commands]
    seconds, peak = time.perf_counter() - start, max(int(run.stdout) for run in runs)
    return f"{seconds:.1f} s", f"{peak * 1024 / 1e9:.2f} GB", f"{output.stat().st_size / 1e6:,.0f} MB"


def ten_times(text, path):
    """Ten copies, with words swapped for others as common and rare ones respelled: few n-grams repeat."""
    lines = [line.split() for line in text.read_text().splitlines()]
    counts, generator = Counter(word for line in lines for word in line), np.random.default_rng(0)
    ranked = [word for word, _ in counts.most_common()]
    with path.open("w") as file:
        for mark in "ABCDEFGHIJ":
            swapped = np.argsort(
                np.arange(len(ranked)) * generator.uniform(0.5, 2, len(ranked))
                + generator.uniform(0, 20, len(ranked))
            )
            new = {
                word: ranked[i] + mark * (counts[ranked[i]] < 5)
                for word, i in zip(ranked, swapped, strict=True)
            }
            file.writelines(" ".join(map(new.__getitem__, line)) + "\n" for line in lines)


def training(text):
    lmplz = ["lmplz", "-o", "4", "-S", "1500M", "-T", CACHE, "--text", text, "--arpa", ARPA]
    large = cached("books-ten-times.txt", lambda path: ten_times(text, path))
    rows = [
        ["lmplz, then build_binary", *timed(lmplz, ["build_binary", ARPA, BINARY], output=BINARY)],
        ["`lm train`", *timed([*LM, "train", text, "-o", NATIVE], output=NATIVE)],
    ]
    for name, arguments in {
        "`--threads 1`": [text, "--threads", "1"],
        "From `.xz`": [BOOKS],
        "`--prune 0,1`": [text, "--prune", "0,1"],
        "Ten times the text, `--memory 1G`": [large, "--memory", "1G"],
        "Ten times the text": [large],
    }.items():
        rows.append([name, *timed([*LM, "train", *arguments, "-o", SPARE], output=SPARE)])
    table(["Training", "Time", "Peak memory", "File"], rows)
    print(f"Ten times the text has {sum(aw.NgramModel.load(SPARE).counts):,} n-grams.")


def agreement(text):
    """Compare every n-gram. Without folding, both trainers see the same tokens."""
    for prune in ([0], [0, 1, 2]):
        command = ["lmplz", "-o", "4", "-S", "1500M", "-T", CACHE, "--text", text, "--arpa", SPARE, "--prune"]
        subprocess.run([*command, *map(str, prune)], capture_output=True, check=True)
        theirs, ours = aw.NgramModel.load(SPARE), aw.NgramModel.train_files(text, fold=False, prune=prune)
        assert np.array_equal(theirs.automaton.arcs["word"], ours.automaton.arcs["word"])
        gaps = (
            np.abs(theirs.automaton[part][field] - ours.automaton[part][field]).max() / math.log(10)
            for part, field in ((0, "logp"), (1, "backoff"))
        )
        print(f"Prune {prune}: the same {sum(ours.counts):,} n-grams; log10 values within {max(gaps):.1e}")


def opening():
    for name, load, path in (
        ("KenLM reads the ARPA file", kenlm.Model, ARPA),
        ("Afterword reads the ARPA file", aw.NgramModel.load, ARPA),
        ("Afterword opens the native file", aw.NgramModel.load, NATIVE),
        ("Afterword opens and checks it", lambda path: aw.NgramModel.load(path).check(), NATIVE),
        ("Afterword opens the probing file", aw.NgramModel.load, BINARY),
    ):
        print(f"{name} in {race({name: lambda f=load, p=path: f(str(p))}, 3)[name][1]:.3f} s")


def scoring():
    """An n-best list's lines are much alike, so both readers find their n-grams in the CPU's cache."""
    lists = [
        line.split("\t")[3] for path in sorted((DATA / "nbest").glob("*nbest*")) for line in lines_of(path)
    ]
    texts = {
        "The novels": lines_of(CACHE / "books.txt")[::20],
        "10-best lists": lists,
        "Their best hypotheses": lists[::10],
        "Fewer": lists[:10_000:10],
        "Very few": lists[:1000:10],
    }
    peer, native, probing = kenlm.Model(str(BINARY)), aw.NgramModel.load(NATIVE), aw.NgramModel.load(BINARY)
    rows = []
    for name, lines in texts.items():
        results = race(
            {
                "kenlm": lambda x=lines: [peer.score(line) for line in x],
                "batch": lambda x=lines: native.score_batch(x),
                "one thread": lambda x=lines: native.score_batch(x, threads=1),
                "probing": lambda x=lines: probing.score_batch(x),
            },
            9,
        )
        (expected, base), *others = results.values()
        assert np.allclose(results["probing"][0], np.array(expected) * math.log(10), atol=1e-3)
        rows.append(
            [name, f"{len(lines):,}", f"{base * 1e3:.1f} ms", *(f"{base / s:.1f}x" for _, s in others)]
        )
    table(["Text", "Sentences", "`kenlm`", "Native", "Native, one thread", "KenLM's probing file"], rows)


def lines_of(path):
    return (
        (lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes())
        .decode()
        .splitlines()
    )


def reshaping(text):
    lines = [row["text"] for row in rows_of(DATA / "librispeech" / "eval.jsonl")]
    whole = aw.NgramModel.load(NATIVE)
    rows = [[f"{sum(whole.counts):,}", "", *[f"{whole.perplexity(lines).perplexity:.1f}"] * 2]]
    for prune in ([0, 1], [0, 3, 5], [0, 20]):
        by_count = aw.NgramModel.train_files(text, prune=prune)
        models = by_count, aw.prune_lm(whole, ngrams=sum(by_count.counts))
        rows.append(
            [f"{sum(by_count.counts):,}", prune, *(f"{m.perplexity(lines).perplexity:.1f}" for m in models)]
        )
    table(["N-grams", "Counts", "Pruned by count", "By entropy"], rows)

    dialogue = (DATA / "text" / "consultations.txt").read_text().splitlines()
    train, dev, test = np.split(np.array(dialogue), [len(dialogue) * 8 // 10, len(dialogue) * 9 // 10])
    domain = aw.NgramModel.train(train.tolist())
    mixture = aw.mix_lms([whole, domain], dev=dev.tolist())
    print(f"Weights {mixture.weights}")
    found = {"Novels": whole, "Dialogue": domain, "Mixed": mixture.model}
    found = {name: model.perplexity(test.tolist()) for name, model in found.items()}
    table(
        ["Model", "Perplexity", "Unknown"],
        [[n, f"{p.perplexity:.1f}", f"{p.unknown_rate:.2%}"] for n, p in found.items()],
    )
    domain.save(small := CACHE / "dialogue.ngram")
    table(
        ["Command", "Time", "Peak memory", "File"],
        [
            [name, *timed([*LM, *arguments, "-o", SPARE], output=SPARE)]
            for name, arguments in {
                "`lm convert`, from ARPA": ["convert", ARPA],
                "`lm mix`": ["mix", NATIVE, small, "--weights", "1,1"],
                "`lm prune --ngrams 1000000`": ["prune", NATIVE, "--ngrams", "1000000"],
            }.items()
        ],
    )


if __name__ == "__main__":
    books = cached("books.txt", lambda path: path.write_bytes(lzma.decompress(BOOKS.read_bytes())))
    aw.NgramModel.train(["compile first"])
    training(books)
    agreement(books)
    opening()
    scoring()
    reshaping(books)
