"""What default weights do to WER when there is little text, as `transcribe --lm` would decode."""

import itertools
import lzma

from common import BOOKS, DATA, PARAKEET, WAV2VEC2, books_lm, librispeech, measure, table

import afterword as aw


def first_words(lines, count):
    totals = itertools.accumulate(len(line.split()) for line in lines)
    return [line for line, total in zip(lines, totals, strict=True) if total <= count]


def main():
    with lzma.open(BOOKS, "rt") as file:
        novels = list(itertools.islice(file, 10_000))
    transcripts = (DATA / "text" / "librispeech-train-clean-5.text").read_text().splitlines()
    sources = {
        "LibriSpeech transcripts": [line.split(" ", 1)[1] for line in transcripts],
        "Novels": novels,
        "Medical dialogue": (DATA / "text" / "consultations.txt").read_text().splitlines(),
    }
    models = {"None (greedy)": None}
    for (name, lines), count in itertools.product(sources.items(), (5000, 50_000)):
        models[f"{name}, {count:,} words"] = aw.NgramModel.train(first_words(lines, count))
    models["Novels, 18 million words"] = books_lm()
    corpora = [librispeech(model, "eval") for model in (WAV2VEC2, PARAKEET)]

    def wer(lm, labels, batch, rows):
        decoder = aw.CTCDecoder(labels, lm=lm, pruning=aw.Pruning.thorough() if lm else aw.Pruning(beam=1))
        return f"{measure(rows, decoder.decode_batch(batch)).wer:.2%}"

    table(
        ["Text", WAV2VEC2, PARAKEET], [[name, *(wer(lm, *c) for c in corpora)] for name, lm in models.items()]
    )


if __name__ == "__main__":
    main()
