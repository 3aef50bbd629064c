"""Second passes on ESPnet's 10-best lists for dev-other. Each half of the speakers is tuned on the other.

Give names to run some of it, as in `python rescoring.py accuracy speed correction`.
"""

import subprocess
import sys
import tempfile
import time

import numpy as np
from common import CACHE, DATA, books_lm, cached, race, table

import afterword as aw
from afterword.formats.nbest import read_lists
from afterword.metrics.counts import ErrorCounter
from afterword.text.prose import as_prose

NBEST, GPT2, CHAT = (
    DATA / "nbest" / "dev-other.nbest.tsv",
    "openai-community/gpt2",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
LISTS = read_lists(NBEST)
SAID = dict(line.split(" ", 1) for line in (DATA / "nbest" / "dev-other.ref.text").read_text().splitlines())
REFERENCES, SPEAKERS = [SAID[each.id] for each in LISTS], [each.id.split("-")[0] for each in LISTS]
HALVES = [[i for i, name in enumerate(SPEAKERS) if name in sorted(set(SPEAKERS))[k::2]] for k in (0, 1)]
TEXTS = [one.text for each in LISTS for one in each.nbest]


class Remembered:
    """GPT-2's scores, computed once."""

    def __init__(self, lm):
        def compute(path):
            start = time.perf_counter()
            np.save(path, lm.score(list(map(as_prose, TEXTS))))
            print(f"GPT-2 took {time.perf_counter() - start:.0f} s", flush=True)

        self._scores = dict(
            zip(map(as_prose, TEXTS), np.load(cached("gpt2.dev-other.npy", compute)), strict=True)
        )

    def score(self, texts, _):
        return np.array([self._scores[text] for text in texts])


def crossed(rescorer):
    found, measured = [None] * len(LISTS), rescorer.measure(LISTS)
    for dev, test in (HALVES, HALVES[::-1]):
        errors = ErrorCounter([REFERENCES[i] for i in dev], aw.ScoringOptions().tokenizer())
        tuned = rescorer.fitted([measured[i] for i in dev], errors)
        print({name: x for name, x in vars(tuned.weights).items() if x}, tuned.stage.scale, file=sys.stderr)
        for i, best in zip(test, tuned.choose([measured[i] for i in test]), strict=True):
            found[i] = best
    return found


def row(name, before, after, chosen=slice(None)):
    result = aw.compare(
        REFERENCES[chosen],
        *([each.text for each in side] for side in (before, after)),
        speakers=SPEAKERS[chosen],
    )
    (old, new), interval = result.systems, result.interval
    change = f"{100 * interval.low:+.2f} to {100 * interval.high:+.2f}"
    return [name, f"{100 * new.wer:.2f}", f"{1 - new.errors / old.errors:.1%}", change]


def accuracy():
    rows = [row("First pass", LISTS, LISTS)]
    for name, lm, neural in (
        ("Books 4-gram", books_lm(), None),
        ("GPT-2", None, GPT2),
        ("Both", books_lm(), GPT2),
    ):
        for mbr in (False, True):
            rescorer = aw.Rescorer(lm, neural_lm=neural, mbr=mbr)
            rescorer._neural = neural and Remembered(rescorer._neural)
            rows += [] if mbr else [row(f"{name}, untuned", LISTS, rescorer.rescore(LISTS))]
            rows.append(row(name + ", MBR" * mbr, LISTS, crossed(rescorer)))
    rows.append(row("MBR alone", LISTS, aw.Rescorer(mbr=True).rescore(LISTS)))
    table(["Second pass", "WER", "Fewer errors", "95% interval of the change"], rows)


def speed():
    import torch

    rescorer, neural = aw.Rescorer(books_lm()), aw.Rescorer(neural_lm=GPT2)._neural
    prose = [as_prose(one.text) for each in LISTS[::30] for one in each.nbest]

    def padded():
        spelled, scores = sorted(neural.tokenizer(prose).input_ids, key=len), []
        for batch in (spelled[i : i + 32] for i in range(0, len(spelled), 32)):
            tokens = torch.tensor(
                [[neural.bos, *each] + [0] * (len(batch[-1]) - len(each)) for each in batch]
            )
            with torch.inference_mode():
                logps = neural.network(tokens[:, :-1], use_cache=False).logits.log_softmax(2, torch.float32)
            found = logps.gather(2, tokens[:, 1:, None])
            scores += [found[i, : len(each)].sum().item() for i, each in enumerate(batch)]
        return scores

    with tempfile.TemporaryDirectory() as folder:
        command = [
            sys.executable,
            "-m",
            "afterword",
            "rescore",
            NBEST,
            "--lm",
            CACHE / "books.ngram",
            "-o",
            f"{folder}/a.jsonl",
        ]
        times = race(
            {
                "4-gram: `Rescorer.rescore`": lambda: rescorer.rescore(LISTS),
                "4-gram: the whole command": lambda: subprocess.run(command, check=True, capture_output=True),
            },
            5,
        )
    times |= race(
        {
            f"GPT-2, {len(prose)} texts": lambda: neural.score(prose),
            "GPT-2, in padded batches sorted by length": padded,
        },
        1,
    )
    table(["Work", "Seconds"], ([name, f"{seconds:.2f}"] for name, (_, seconds) in times.items()))


def correction():
    chosen, corrector = slice(None, None, 20), aw.Corrector(CHAT)
    start = time.perf_counter()
    corrected = corrector.correct(LISTS[chosen])
    edits = [edit for each in corrected for edit in each.corrections]
    print(
        f"{len(corrected)} lists in {time.perf_counter() - start:.0f} s;",
        f"kept {sum(bool(each.support) for each in edits)} of {len(edits)}",
    )

    def unchecked(listed, best):
        words = listed.text.split()
        for position, old, new, _ in reversed(best.corrections):
            words[position : position + len(old.split())] = new.split()
        return best._replace(text=" ".join(words))

    systems = {
        "First pass": LISTS[chosen],
        "Supported edits": corrected,
        "All edits": list(map(unchecked, LISTS[chosen], corrected)),
    }
    table(
        ["Correction", "WER", "Fewer errors", "95% interval of the change"],
        (row(name, LISTS[chosen], each, chosen) for name, each in systems.items()),
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["accuracy", "speed", "correction"]:
        globals()[name]()
