"""Lattices from the CTC search on dev-other: what they hold, and what each job on them costs."""

from common import books_lm, dev_other, measure, race, table

import afterword as aw

labels, emissions, rows = dev_other()
said, results = [row["text"] for row in rows], []


def wer(hypotheses):
    return f"{100 * measure(rows, hypotheses).wer:.2f}"


def nearest(best, text):
    return min(best.nbest, key=lambda each: aw.score(text, each.text).errors)


for name, lm in (("No LM", None), ("Books 4-gram", books_lm())):
    decoder = aw.CTCDecoder(labels, lm=lm, pruning=aw.Pruning.thorough())
    lists, lattices = decoder.decode_batch(emissions, nbest=10), list(map(decoder.lattice, emissions))
    weights = aw.CTCDecoder(labels, lm=books_lm()).weights
    jobs = {
        "Emit": lambda decoder=decoder: list(map(decoder.lattice, emissions)),
        "Rescore": lambda given=lattices, w=weights: [each.rescored(books_lm(), w) for each in given],
        "10-best": lambda given=lattices: [each.nbest(10) for each in given],
        "Oracle": lambda given=lattices: [each.oracle(text) for each, text in zip(given, said, strict=True)],
        "Consensus": lambda given=lattices: [each.confusion_network() for each in given],
    }
    found = race(jobs, 3)
    print(name, {job: f"{1000 * seconds / len(rows):.1f} ms" for job, (_, seconds) in found.items()})
    results.append(
        [
            name,
            f"{sum(len(each.arcs) for each in lattices) / sum(len(text.split()) for text in said):.0f}",
            wer(lists),
            wer(found["10-best"][0]),
            wer(found["Consensus"][0]),
            wer(each.nbest(1) for each in found["Rescore"][0]),
            wer(map(nearest, lists, said)),
            wer(found["Oracle"][0]),
        ]
    )
table(
    ["First pass", "Arcs a word", "Search", "Best path", "Consensus", "Rescored", "10-best oracle", "Oracle"],
    results,
)
