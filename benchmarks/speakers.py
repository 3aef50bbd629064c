"""Verification and identification, and the speed beside Resemblyzer's own code.

`python speakers.py thresholds` prints the table in voice/matching.py.
"""

import functools
import sys

import numpy as np
from common import DATA, cached, race, resemblyzer, rows_of, table

import afterword as aw
from afterword.grouping import rows_by
from afterword.metrics.detection import Tradeoff
from afterword.voice.matching import Matcher

CHAPTER = r"\d+-\d+"


@functools.cache
def embedded(name):
    """Return each clip's parts, and its speaker."""
    manifest = DATA / f"{name}.jsonl"

    def make(path):
        found = [each for each in aw.embed_voices(manifest) if each.vector is not None]
        np.savez(path, *(each.parts for each in found), speakers=[each.utterance.speaker for each in found])

    with np.load(cached(f"voices.{name.replace('/', '.')}.npz", make)) as arrays:
        return [arrays[f"arr_{i}"] for i in range(len(arrays) - 1)], arrays["speakers"]


def thresholds():
    rates, rows = (0.5, 0.1, 0.01, 0.001, 0.0001), []
    for name in ("librispeech/tune", "speechocean/tune"):
        parts, speakers = embedded(name)
        vectors = np.array([each[0] for each in parts])
        few = np.concatenate(
            [each[:8] for each in rows_by(speakers).values()]
        )  # so that speakers count alike
        scores = (vectors[few] @ vectors[few].T)[speakers[few, None] != speakers[few]]
        rows.append([name, *np.quantile(scores, 1 - np.array(rates)).round(3)])
    table(["Strangers that pass", *map(str, rates)], rows)


def verification():
    rows = []
    for split in ("tune", "eval"):
        found = aw.score_trials(DATA / "librispeech" / f"{split}.jsonl", recording_pattern=CHAPTER)
        interval = f"{found.interval.low:.1%} to {found.interval.high:.1%}"
        rows.append(
            [split, found.targets + found.nontargets, f"{found.eer:.2%}", interval, f"{found.min_dcf:.2f}"]
        )
    table(["Split", "Trials", "EER", "95% interval", "minDCF"], rows)


def enrolled(name, names=None, seed=None):
    """Enroll each speaker's first three clips, or with a seed any three, and return the rest."""
    vectors, speakers = embedded(name)
    order = list if seed is None else np.random.default_rng(seed).permutation
    first = {who: order(rows)[:3] for who, rows in rows_by(speakers).items() if names is None or who in names}
    rest = np.setdiff1d(np.arange(len(speakers)), np.concatenate(list(first.values())))
    prints = aw.VoicePrints(
        "resemblyzer",
        vectors[0][0],
        {who: np.concatenate([vectors[i] for i in rows]) for who, rows in first.items()},
    )
    return prints, [vectors[i] for i in rest], speakers[rest]


def identified(split, other, seed):
    prints, vectors, speakers = enrolled(f"librispeech/{split}", seed=seed)
    matcher = Matcher(prints, 0.05, None, searched=True)
    scores, strangers = (
        np.array(list(map(matcher.scores, each))) for each in (vectors, embedded(f"librispeech/{other}")[0])
    )
    right = np.array(matcher.names)[scores.argmax(1)] == speakers
    named, fooled = (each.max(1) >= matcher.thresholds[0] for each in (scores, strangers))
    return right.mean(), (right & named).mean(), fooled.mean()


def identification():
    rows = [
        [split, label, *(f"{x:.1%}" for x in np.mean([identified(split, other, seed) for seed in seeds], 0))]
        for split, other in (("tune", "eval"), ("eval", "tune"))
        for label, seeds in (("The first three", [None]), ("Any three", range(20)))
    ]
    table(["Split", "Enrolled clips", "Nearest is right", "Named right by default", "Strangers named"], rows)


def false_accepts():
    """At the default threshold, with one person enrolled at a time, and with all."""
    rows = []
    for name in ("librispeech/eval", "speechocean/eval"):
        everyone = list(dict.fromkeys(embedded(name)[1]))
        for label, groups in (("one", [[who] for who in everyone]), ("all", [everyone])):
            accepted, own = [], []
            for group in groups:
                prints, vectors, speakers = enrolled(name, group)
                matcher = Matcher(prints, 0.01, None, searched=False)
                accepted += [(np.array(list(map(matcher.scores, vectors))) >= matcher.thresholds).ravel()]
                own += [(speakers[:, None] == np.array(matcher.names)).ravel()]
            accepted, own = np.concatenate(accepted), np.concatenate(own)
            rows.append([name, label, f"{accepted[~own].mean():.2%}", f"{1 - accepted[own].mean():.1%}"])
    table(["Set", "Enrolled", "False accepts", "False rejects"], rows)


def speed():
    peer, rows = resemblyzer(), rows_of(DATA / "librispeech" / "tune.jsonl")[::3]
    files, encoder = (
        [DATA / "librispeech" / row["audio"] for row in rows],
        peer.VoiceEncoder("cpu", verbose=False),
    )
    contestants = {
        "Afterword": lambda some=files: [each.vector for each in aw.embed_voices(some)],
        "Resemblyzer": lambda some=files: [
            encoder.embed_utterance(peer.preprocess_wav(file)) for file in some
        ],
    }
    for run in contestants.values():
        run(files[:2])
    ids = np.array([row["id"].split("-")[:2] for row in rows])
    first, second = np.nonzero(np.triu(ids[:, None, 1] != ids[:, 1]))
    lines = []
    for name, (vectors, seconds) in race(contestants, 1).items():
        scores = (np.array(vectors) @ np.array(vectors).T)[first, second]
        order = scores.argsort()
        eer = Tradeoff.of(scores[order], (ids[first, 0] == ids[second, 0])[order]).equal_error_rate
        lines.append([name, f"{eer:.2%}", round(sum(row["duration"] for row in rows) / seconds)])
    table(["From files to vectors", "EER", "RTFx"], lines)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("verification", "identification", "false_accepts", "speed"):
        globals()[name]()
