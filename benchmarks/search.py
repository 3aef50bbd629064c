"""The CTC search beside ctc-beam-decoder and pyctcdecode: speed, accuracy, threads and phrase lists."""

import itertools
import logging
import shutil
import subprocess

import ctc_beam_decoder
import pyctcdecode
from common import DATA, PARAKEET, WAV2VEC2, books_lm, cached, dev_other, librispeech, measure, race, table

import afterword as aw

logging.getLogger("pyctcdecode").setLevel(logging.ERROR)


def peer_lm():
    """The same model for the peers, as KenLM's fastest table where `build_binary` is at hand."""
    arpa = cached("books.arpa", books_lm().save)
    if not shutil.which("build_binary"):
        return arpa
    return cached("books.bin", lambda path: subprocess.run(["build_binary", arpa, path], check=True))


def peer(module, labels, alpha, beta):
    # The peers want lower case to match the LM, "" for the blank, and distinct single characters otherwise.
    subwords = any(label.startswith("▁") for label in labels)
    spare = itertools.chain(["<unk>"] if subwords else [], "①②③")
    names = [
        "" if x == "<pad>" else next(spare) if x.startswith("<") else x.lower().replace("|", " ")
        for x in labels
    ]
    return module.build_ctcdecoder(names, str(peer_lm()), books_lm().words[3:], alpha=alpha, beta=beta)


def compare_searches(title, corpus, frame_seconds, alpha, beta, tuned):
    labels, batch, rows = corpus
    ours, greedy = aw.CTCDecoder(labels, lm=books_lm()), aw.CTCDecoder(labels, beam=1)
    tuned = ours.with_weights(tuned)
    compiled, python = (peer(module, labels, alpha, beta) for module in (ctc_beam_decoder, pyctcdecode))
    ours.decode_batch(batch)
    results = race(
        {
            "ctc-beam-decoder, beam 100": lambda: [compiled.decode(x, beam_width=100) for x in batch],
            "Afterword, defaults": lambda: ours.decode_batch(batch, threads=1),
            "Afterword, tuned weights": lambda: tuned.decode_batch(batch, threads=1),
            "Afterword, one call per utterance": lambda: [ours.decode(x) for x in batch],
            "Afterword, two threads": lambda: ours.decode_batch(batch, threads=2),
            "Afterword, greedy": lambda: greedy.decode_batch(batch, threads=1),
        },
        rounds=9,
    )
    results = (
        race({"pyctcdecode, beam 100": lambda: [python.decode(x, beam_width=100) for x in batch]}, 1)
        | results
    )
    audio, base = sum(map(len, batch)) * frame_seconds, results["ctc-beam-decoder, beam 100"][1]
    print(f"{title}; peers at alpha {alpha}, beta {beta}\n")
    table(
        ["Decoder", "WER", "RTFx", "Against ctc-beam-decoder"],
        [
            [name, f"{measure(rows, out).wer:.2%}", f"{audio / seconds:,.0f}", f"{base / seconds:.2f}x"]
            for name, (out, seconds) in results.items()
        ],
    )


def tune_ours(model):
    labels, batch, rows = librispeech(model, "tune")
    return aw.CTCDecoder(labels, lm=books_lm()).tune(batch, [row["text"] for row in rows]).weights


def tune_peer(model):
    labels, batch, rows = librispeech(model, "tune")

    def errors(weights):
        decoder = peer(ctc_beam_decoder, labels, *weights)
        return measure(rows, [decoder.decode(x, beam_width=100) for x in batch]).errors

    return min(itertools.product((0.05, 0.1, 0.2, 0.3, 0.4), (-1, 0, 1)), key=errors)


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


def unrelated_lists():
    labels, batch, rows = dev_other()
    spoken = {word for row in rows for word in row["text"].lower().split()}
    rare = [word for word in (DATA / "text" / "rare-words.txt").read_text().split() if word not in spoken]
    sizes, columns = (0, 200, 2000, 20_000), []
    for lm, pruning in itertools.product((books_lm(), None), (None, aw.Pruning.thorough())):
        decoders = {
            size: aw.CTCDecoder(labels, lm=lm, phrases=rare[:size], pruning=pruning) for size in sizes
        }
        columns.append(
            race({n: lambda d=d: d.decode_batch(batch, threads=1) for n, d in decoders.items()}, 9)
        )
    table(
        ["Phrases, none spoken", "LM", "LM, thorough", "No LM", "No LM, thorough"],
        [
            [f"{n:,}", *(f"{measure(rows, c[n][0]).wer:.2%}, {c[n][1] / c[0][1]:.2f}x" for c in columns)]
            for n in sizes
        ],
    )


if __name__ == "__main__":
    compare_searches("32 character labels", dev_other(), 0.02, 0.4, -1, tune_ours(WAV2VEC2))
    subwords = librispeech(PARAKEET, "eval")
    compare_searches("1,025 subword labels", subwords, 0.08, *tune_peer(PARAKEET), tune_ours(PARAKEET))
    compare_biasing()
    unrelated_lists()
