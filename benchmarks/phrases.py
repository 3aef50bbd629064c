"""Phrase lists in the CTC search: what they gain, and what long ones cost."""

import itertools
import random
import statistics

import pyctcdecode
from common import DATA, books_lm, dev_other, measure, race, table
from search import peer

import afterword as aw

TITLES = ("mister", "missus", "miss", "captain", "doctor", "sir", "uncle", "aunt", "lady", "saint")


def unspoken(rows):
    """The rare words that are in no reference."""
    spoken = {word for row in rows for word in row["text"].lower().split()}
    return [word for word in (DATA / "text" / "rare-words.txt").read_text().split() if word not in spoken]


def compare_biasing():
    labels, batch, rows = dev_other()
    lists = [row["phrases"] for row in rows]
    ours, thorough = (aw.CTCDecoder(labels, lm=books_lm(), pruning=p) for p in (None, aw.Pruning.thorough()))
    python = peer(pyctcdecode, labels, 0.4, -1)
    pairs = list(zip(batch, lists, strict=True))
    results = race(
        {"pyctcdecode, hotwords": lambda: [python.decode(x, hotwords=p) for x, p in pairs]}, 1
    ) | race(
        {
            "Afterword, no lists": lambda: ours.decode_batch(batch, threads=1),
            "Afterword, defaults": lambda: ours.decode_batch(batch, lists, threads=1),
            "Afterword, thorough pruning": lambda: thorough.decode_batch(batch, lists, threads=1),
        },
        rounds=5,
    )
    scores = {name: (measure(rows, out).keywords, seconds) for name, (out, seconds) in results.items()}
    table(
        ["Decoder", "B-WER", "U-WER", "Seconds"],
        [
            [name, f"{k.b_wer:.2%}", f"{k.u_wer:.2%}", f"{seconds:.2f}"]
            for name, (k, seconds) in scores.items()
        ],
    )


def many_distractors():
    labels, batch, rows = dev_other()
    rare, generator, own = unspoken(rows), random.Random(0), [row["keywords"] for row in rows]
    out = []
    for lm in (books_lm(), None):
        plain = aw.CTCDecoder(labels, lm=lm)
        runs = {
            "No list": plain.decode_batch(batch),
            "Own words and 2,000 distractors": plain.decode_batch(
                batch, [words + generator.sample(rare, 2000) for words in own]
            ),
            "Own words, on top of 49,668 compiled": aw.CTCDecoder(labels, lm=lm, phrases=rare).decode_batch(
                batch, own
            ),
        }
        scores = {name: measure(rows, found).keywords for name, found in runs.items()}
        out.append({name: [f"{k.b_wer:.2%}", f"{k.u_wer:.2%}"] for name, k in scores.items()})
    table(
        ["Lists", "B-WER", "U-WER", "B-WER, no LM", "U-WER, no LM"],
        [[name, *out[0][name], *out[1][name]] for name in out[0]],
    )


def carriers():
    labels, batch, rows = dev_other()
    pairs = [itertools.pairwise(row["text"].lower().split()) for row in rows]
    rare = [{word.lower() for word in row["keywords"]} for row in rows]
    names = [[b for a, b in each if a in TITLES and b in own] for each, own in zip(pairs, rare, strict=True)]
    rows = [row | {"keywords": each} for row, each in zip(rows, names, strict=True)]
    listed = sorted(set(itertools.chain(*names))) + unspoken(rows)[:20_000]
    lists = {
        "None": [],
        "Always on": listed,
        "After a title": [aw.Phrase(x, carriers=TITLES) for x in listed],
    }
    out = []
    for name, phrases in lists.items():
        score = measure(rows, aw.CTCDecoder(labels, lm=books_lm(), phrases=phrases).decode_batch(batch))
        out.append([name, f"{score.keywords.b_wer:.1%}", f"{score.wer:.2%}"])
    table(["List", f"Errors on the {sum(map(len, names))} names", "WER"], out)


def unrelated_lists():
    """The rise in WER, in points, over 24 lists of each size: the mean, and the worst."""
    labels, batch, rows = dev_other()
    rare, out = unspoken(rows), []

    def wer(lm, phrases):
        return 100 * measure(rows, aw.CTCDecoder(labels, lm=lm, phrases=phrases).decode_batch(batch)).wer

    sizes = (20, 100, 500, 2000, 10_000, len(rare))
    for name, lm in {"LM": books_lm(), "No LM": None}.items():
        base = wer(lm, [])
        rises = [[wer(lm, random.Random(i).sample(rare, size)) - base for i in range(24)] for size in sizes]
        out.append([name, *(f"{statistics.mean(each):.2f} ({max(each):.2f})" for each in rises)])
    table(["Words", *(f"{size:,}" for size in sizes)], out)


def long_lists():
    labels, batch, rows = dev_other()
    rare, generator = unspoken(rows), random.Random(0)
    names = [" ".join(generator.sample(rare, 2)).title() for _ in range(50_000)]
    lists = {"None": [], "200 words": rare[:200], "2,000": rare[:2000], f"{len(rare):,}": rare}
    lists["50,000 two-word names"] = names
    columns = []
    for lm, pruning in itertools.product((books_lm(), None), (None, aw.Pruning.thorough())):
        decoders = {n: aw.CTCDecoder(labels, lm=lm, phrases=x, pruning=pruning) for n, x in lists.items()}
        columns.append(
            race({n: lambda d=d: d.decode_batch(batch, threads=1) for n, d in decoders.items()}, 9)
        )
    table(
        ["Phrases, none spoken", "LM", "LM, thorough", "No LM", "No LM, thorough"],
        [[n, *(f"{c[n][1] / c['None'][1]:.2f}x" for c in columns)] for n in list(lists)[1:]],
    )
    kinds = {
        "Words": rare,
        "Two-word names": names,
        "Words, each with another spelling": [aw.Phrase(x.title(), sounds_like=[x + "o"]) for x in rare],
        "Two-word names with two carriers": [aw.Phrase(x, carriers=("call", "text")) for x in names],
        "Doses, such as `word 250 mg`": [f"{x} {5 * generator.randint(1, 99)} mg" for x in rare],
    }
    built = race({name: lambda x=x: aw.CTCDecoder(labels, phrases=x) for name, x in kinds.items()}, 5)
    table(["About 50,000 phrases", "Compiling"], [[name, f"{s:.2f} s"] for name, (_, s) in built.items()])


if __name__ == "__main__":
    compare_biasing()
    many_distractors()
    carriers()
    unrelated_lists()
    long_lists()
