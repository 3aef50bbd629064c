"""The CTC search beside ctc-beam-decoder and pyctcdecode: speed, accuracy, threads and model formats."""

import itertools
import logging
import shutil
import subprocess

import ctc_beam_decoder
import pyctcdecode
from common import CACHE, PARAKEET, WAV2VEC2, books_lm, cached, dev_other, librispeech, measure, race, table

import afterword as aw
import afterword.pyctcdecode

logging.getLogger("pyctcdecode").setLevel(logging.ERROR)


def peer_lm(layout="probing"):
    """The same model for the peers, as KenLM's fastest table where `build_binary` is at hand."""
    arpa = cached("books.arpa", books_lm().save)
    if not shutil.which("build_binary"):
        return arpa
    return cached(
        f"books.{layout}", lambda path: subprocess.run(["build_binary", layout, arpa, path], check=True)
    )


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


def one_import():
    """A program written for pyctcdecode, with its labels and KenLM's file, run with either import."""
    labels, batch, rows = dev_other()
    out = []
    for alpha, beta in ((0.4, -1.0), (0.5, 1.5), (0.8, 0.0)):
        theirs, ours = (peer(module, labels, alpha, beta) for module in (pyctcdecode, afterword.pyctcdecode))
        ours.decode(batch[0])
        results = race({"theirs": lambda d=theirs: [d.decode(x) for x in batch]}, 1)
        results |= race({"their beams": lambda d=theirs: [d.decode_beams(x)[0][0] for x in batch]}, 1)
        results |= race(
            {
                "ours": lambda d=ours: [d.decode(x) for x in batch],
                "our beams": lambda d=ours: [d.decode_beams(x)[0][0] for x in batch],
            },
            3,
        )
        wers = [f"{measure(rows, results[name][0]).wer:.2%}" for name in ("theirs", "ours")]
        pairs = (("theirs", "ours"), ("their beams", "our beams"))
        out.append([alpha, beta, *wers, *(f"{results[a][1] / results[b][1]:.0f}x" for a, b in pairs)])
    table(["alpha", "beta", "pyctcdecode", "Afterword", "`decode`", "`decode_beams`"], out)


def formats():
    labels, batch, rows = dev_other()
    paths = {"Native": CACHE / "books.ngram", "KenLM probing": peer_lm(), "KenLM trie": peer_lm("trie")}
    decoders = {name: aw.CTCDecoder(labels, lm=path) for name, path in paths.items()}
    results = race({name: lambda d=d: d.decode_batch(batch, threads=1) for name, d in decoders.items()}, 9)
    audio = sum(map(len, batch)) * 0.02
    table(
        ["Model file", "WER", "RTFx"],
        [[name, f"{measure(rows, out).wer:.2%}", f"{audio / s:,.0f}"] for name, (out, s) in results.items()],
    )


if __name__ == "__main__":
    compare_searches("32 character labels", dev_other(), 0.02, 0.4, -1, tune_ours(WAV2VEC2))
    subwords = librispeech(PARAKEET, "eval")
    compare_searches("1,025 subword labels", subwords, 0.08, *tune_peer(PARAKEET), tune_ours(PARAKEET))
    one_import()
    formats()
