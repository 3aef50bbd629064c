"""Programs written for pyctcdecode."""

import json
import math
import multiprocessing
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import random_emissions, speak

from afterword import InputError, NgramModel
from afterword.pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel, build_ctcdecoder

KENLM = Path(__file__).parent / "kenlm"
LABELS = [" ", *"abcdefghi", ""]
UNSURE = speak(LABELS, "a ", {"c": 0.6, "b": 0.4}, blank=-1)


@pytest.mark.parametrize("boundary", [True, False])
def test_scores_follow_pyctcdecodes_formula(boundary):
    decoder = build_ctcdecoder(LABELS[:-1], str(KENLM / "probing.bin"), None, 0.7, 0.3, -2.0, boundary)
    lm, emissions = NgramModel.load(KENLM / "4.arpa"), random_emissions(0, 12, len(LABELS), 3)
    beams = decoder.decode_beams(emissions, beam_width=50)
    assert type(beams) is list and 3 < len(beams) <= 50 and beams[0][0] == decoder.decode(emissions)
    for text, state, frames, acoustic, total in beams:
        words = text.split()
        language = sum(lm.token_scores(words, boundary, boundary)) - 2 * math.log(10) * sum(
            w not in lm.ids for w in words
        )
        assert total == pytest.approx(acoustic + 0.7 * language + 0.3 * len(words), abs=1e-3)
        assert state is None and [word for word, _ in frames] == words and total >= beams[0][4] - 10


def test_frames_batches_pools_and_parameters():
    decoder = build_ctcdecoder(LABELS, KENLM / "trie.bin", alpha=2.0)
    assert decoder.decode_beams(UNSURE)[0][:3] == ("a b", None, [("a", (0, 1)), ("b", (4, 5))])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert decoder.decode_batch(pool, [UNSURE, UNSURE[:0]], beam_width=8) == ["a b", ""]
    beam = decoder.decode_beams(UNSURE)[0]
    assert decoder.decode_beams_batch(None, [UNSURE])[0][0] == (beam[0], *beam[2:])
    decoder.reset_params(alpha=0.0, lm_score_boundary=False)
    assert decoder.decode(UNSURE) == pickle.loads(pickle.dumps(decoder)).decode(UNSURE) == "a c"
    assert build_ctcdecoder(LABELS, KENLM / "trie.bin", ["a", "c"], alpha=2.0).decode(UNSURE) == "a c"


def test_hotwords():
    decoder, emissions = build_ctcdecoder(LABELS), speak(LABELS, "deca", {"f": 0.9, "d": 0.1}, "e", blank=-1)
    assert decoder.decode(emissions, hotwords=iter(["Decade"])) == "decade"
    assert decoder.decode(emissions, hotwords=["decade"], hotword_weight=0.5) == "decafe"


@pytest.fixture
def folder(write, tmp_path):
    write("model/alphabet.json", json.dumps({"labels": LABELS, "is_bpe": False}))
    attributes = {"alpha": 2.0, "beta": 1.5, "unk_score_offset": -10.0, "score_boundary": True}
    write("model/language_model/attrs.json", json.dumps(attributes))
    write("model/language_model/unigrams.txt", "a\nb\nc\n")
    shutil.copy(KENLM / "probing-no-words.bin", tmp_path / "model" / "language_model" / "4gram.binary")
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("labels", "stored"),
    [
        (["<pad>", "<s>", "<unk>", "|", "A"], ["", "<s>", "⁇", " ", "A"]),
        (["[PAD]", "[UNK]", "a", "##b"], ["", "▁⁇▁", "▁a", "b"]),
    ],
)
@pytest.mark.parametrize("name", ["4.arpa", "trie.bin"])
def test_saved_folders_are_as_pyctcdecode_writes_them(labels, stored, name, tmp_path):
    decoder = build_ctcdecoder([*labels, *"cdefghijklmnop"], shutil.copy(KENLM / name, tmp_path / "any.klm"))
    decoder.save_to_dir(tmp_path / "saved")
    assert json.loads((tmp_path / "saved" / "alphabet.json").read_text())["labels"][: len(stored)] == stored
    emissions = np.eye(len(labels) + 14)[[1, 2, 3, 4]] * 30
    assert BeamSearchDecoderCTC.load_from_dir(tmp_path / "saved").decode(emissions) == decoder.decode(
        emissions
    )
    assert "⁇" not in decoder.decode(emissions)


def test_folders(folder, tmp_path):
    decoder = BeamSearchDecoderCTC.load_from_dir(folder)
    decoder.save_to_dir(tmp_path / "copy")
    assert decoder.decode_beams(UNSURE) == BeamSearchDecoderCTC.load_from_dir(tmp_path / "copy").decode_beams(
        UNSURE
    )
    by_hand = BeamSearchDecoderCTC(
        Alphabet.build_alphabet(LABELS), LanguageModel(NgramModel.load(folder), alpha=2.0)
    )
    assert decoder.decode(UNSURE) == by_hand.decode(UNSURE) == "a b"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("alphabet.json", "{", "alphabet.json, line 1"),
        ("alphabet.json", '{"labels": [1], "is_bpe": false}', "must be texts"),
        ("language_model/attrs.json", '{"alpha": "high"}', "attrs.json: must be a JSON object with alpha"),
        ("language_model/other.arpa", "", "holds 2 n-gram models"),
    ],
)
def test_bad_folders_are_explained(folder, name, content, message):
    (folder / name).write_text(content)
    with pytest.raises(InputError, match=message):
        BeamSearchDecoderCTC.load_from_dir(folder)


def test_hub_repositories(folder, monkeypatch, run, write):
    asked = []

    def download(name, allow_patterns, **_):
        asked.append((name, allow_patterns))
        if name != "owner/with-lm":
            raise OSError("404")
        return folder

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    assert BeamSearchDecoderCTC.load_from_hf_hub("owner/with-lm").decode(UNSURE) == "a b"
    assert (
        run("lm", "perplexity", "owner/with-lm", write("text.txt", "a b"), "--json").json["unknown_rate"] == 0
    )
    assert asked == [("owner/with-lm", ["alphabet.json", "language_model/*"])] * 2
    for name, message in [
        ("owner/other", "cannot be fetched from the hub: 404"),
        ("notes/lm.ngram", "cannot be read"),
    ]:
        with pytest.raises(InputError, match=message):
            NgramModel.load(name)


def test_published_transcript_and_toy_model(data):
    folder, labels = data / "logits" / "speech", [" ", *"abcdefghijklmnopqrstuvwxyz'"]
    assert build_ctcdecoder(labels).decode(
        np.array(json.loads((folder / "libri_logits.json").read_text()))
    ) == (
        "i have a good deal of will you remember and what i have set my mind upon "
        "no doubt i shall some day achieve"
    )
    unsure = speak(
        [*labels, ""],
        "bu",
        {"n": 0.51, "g": 0.49},
        {"n": 0.51, "s": 0.49},
        {"y": 0.51, "": 0.49},
        " bunny",
        blank=-1,
    )
    assert build_ctcdecoder(labels).decode(unsure) == "bunny bunny"
    assert build_ctcdecoder(labels, folder / "bugs_bunny_kenlm.arpa").decode(unsure) == "bugs bunny"


@pytest.mark.filterwarnings("ignore:Language model decoding")
def test_as_the_decoder_of_a_transformers_pipeline(clinic, tmp_path):
    from transformers import AutoTokenizer, pipeline

    from afterword.audio.reading import read_blocks

    name = "facebook/wav2vec2-base-960h"
    vocabulary = AutoTokenizer.from_pretrained(name).get_vocab()
    NgramModel.train_files(clinic / "notes.txt", output=tmp_path / "lm.arpa")
    decoder = build_ctcdecoder(sorted(vocabulary, key=vocabulary.get), tmp_path / "lm.arpa", alpha=0.3)
    recognize = pipeline("automatic-speech-recognition", name, decoder=decoder, device="cpu")
    samples = np.concatenate(list(read_blocks(clinic / "audio" / "test-04.opus", 16000)))
    found = recognize(samples, return_timestamps="word", decoder_kwargs={"hotwords": ["nitrofurantoin"]})
    assert "FINISHED THE NITROFURANTOIN" in found["text"]
    times = [time for chunk in found["chunks"] for time in chunk["timestamp"]]
    assert times == sorted(times) and len(samples) / 16000 - 1 < times[-1] <= len(samples) / 16000
