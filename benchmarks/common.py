"""Data, caches and timing that the benchmarks share."""

import functools
import gc
import importlib.metadata
import itertools
import json
import os
import statistics
import sys
import time
import types
from pathlib import Path

import numpy as np

import afterword as aw

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("AFTERWORD_DATA", ROOT.parent / "shared" / "data"))
CACHE = ROOT / "build" / "benchmarks"
BOOKS = DATA / "text" / "books.txt.xz"
WAV2VEC2, PARAKEET = "facebook/wav2vec2-base-960h", "nvidia/parakeet-ctc-0.6b"
TDT, WHISPER = "nvidia/parakeet-tdt-0.6b-v3", "openai/whisper-base"


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def cached(name, make):
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        make(path)
    return path


@functools.cache
def books_lm():
    return aw.NgramModel.load(
        cached("books.ngram", lambda path: aw.NgramModel.train_files([BOOKS]).save(path))
    )


def dev_other():
    """wav2vec2-base-960h on 1.9 hours of LibriSpeech dev-other: labels, emissions, rows."""
    folder = DATA / "emissions"
    return _load(
        json.loads((folder / "labels.json").read_text()), folder / "dev-other.npz", folder / "dev-other.jsonl"
    )


def librispeech(model, split):
    """The same for any model on the `tune` or `eval` split, computed once."""
    return emissions_of(model, DATA / "librispeech" / f"{split}.biasing.jsonl", split)


def emissions_of(model, manifest, name):
    def make(path):
        from afterword.formats.manifest import read_manifest
        from afterword.models.ctc import CTCModel
        from afterword.models.emissions import emissions

        loaded, parts = CTCModel(model), {}
        for chunk in emissions(loaded, read_manifest(manifest), lambda _: None):
            parts.setdefault(chunk.utterance.id, []).append(chunk.frames)
        labels = ["<pad>" if i == loaded.blank else label for i, label in enumerate(loaded.labels)]
        np.savez(path, labels=labels, **{name: np.concatenate(frames) for name, frames in parts.items()})

    path = cached(f"{model.split('/')[1]}.{name}.npz", make)
    return _load(np.load(path)["labels"].tolist(), path, manifest)


def _load(labels, arrays_path, manifest):
    rows = rows_of(manifest)
    with np.load(arrays_path) as arrays:
        return labels, [arrays[row["id"]].astype(np.float32) for row in rows], rows


def measure(rows, hypotheses):
    texts = [getattr(hypothesis, "text", hypothesis) for hypothesis in hypotheses]
    return aw.score([row["text"] for row in rows], texts, keywords=[row["keywords"] for row in rows])


def race(contestants, rounds):
    """Run each in turn, `rounds` times, so drift hits all alike. Return name: (result, median seconds)."""
    times, results = {name: [] for name in contestants}, {}
    for _ in range(rounds):
        for name, run in contestants.items():
            results[name] = None
            gc.collect()
            start = time.perf_counter()
            results[name] = run()
            times[name].append(time.perf_counter() - start)
    return {name: (results[name], statistics.median(times[name])) for name in contestants}


def table(headings, rows):
    for cells in itertools.chain([headings, ["---"] * len(headings)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print(flush=True)


def resemblyzer():
    """Import the peer. Its speech detector asks for pkg_resources, which setuptools no longer has."""
    sys.modules.setdefault(
        "pkg_resources", types.SimpleNamespace(get_distribution=importlib.metadata.distribution)
    )
    return importlib.import_module("resemblyzer")
