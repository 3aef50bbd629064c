"""Second passes that need torch: causal LMs, a second recognizer, streaming, and recipes that hold them."""

import functools
import json
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from tiny_models import WORDS, build, tokenizer_of

import afterword as aw
from afterword.audio.reading import read_blocks
from afterword.models.chat import ChatLM
from afterword.models.second_pass import Question, SecondPass
from afterword.models.text_lm import TextLM
from afterword.recipe import Recipe

WAV2VEC2, WHISPER = "facebook/wav2vec2-base-960h", "openai/whisper-tiny"
TEXTS = [" a Ab.", " a Ab a.", " a", "", " ab", " Ab. a", " a Ab."]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]
SMALL = {"vocab_size": 5, "hidden_size": 16, "num_hidden_layers": 2, "bos_token_id": 4, "eos_token_id": 4}
CAUSAL = {
    "gpt2": lambda: tf.GPT2Config(**SMALL, n_head=2, n_positions=16),
    "llama": lambda: tf.LlamaConfig(**SMALL, num_attention_heads=2, intermediate_size=16),
    "bloom": lambda: tf.BloomConfig(**SMALL, n_head=2),
}


def causal(folder, kind, template=None):
    torch.manual_seed(0)
    network = tf.AutoModelForCausalLM.from_config(CAUSAL[kind]()).eval().requires_grad_(False)
    for weights in (each for each in network.parameters() if each.ndim > 1):
        torch.nn.init.normal_(weights, std=0.4)
    tokenizer = tokenizer_of(WORDS, "</s>", eos_token="</s>", chat_template=template)
    for part in (network, tokenizer):
        part.save_pretrained(folder)
    return network, tokenizer


def forced(logits, tokens):
    return logits.log_softmax(1)[range(len(tokens)), tokens].sum().item()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", CAUSAL)
def test_shared_prefixes_score_as_each_text_alone(tmp_path, kind, device):
    network, tokenizer = causal(tmp_path, kind)
    lm, read = TextLM(str(tmp_path), device, torch.float32), []
    lm.network.register_forward_pre_hook(
        lambda _, __, given: read.append(given["input_ids"].numel()), with_kwargs=True
    )
    spelled = [tokenizer.encode(text) for text in TEXTS]
    expected = [forced(network(torch.tensor([[4, *tokens]])).logits[0], tokens) for tokens in spelled]
    assert lm.score(TEXTS) == pytest.approx(expected, abs=1e-3)
    assert lm.shares_prefixes == (kind != "bloom")
    assert kind == "bloom" or sum(read) == len(
        {tuple(each[:i]) for each in spelled for i in range(len(each))}
    )


def test_a_text_longer_than_the_context_is_scored_in_windows(tmp_path):
    network, tokenizer = causal(tmp_path, "gpt2")
    tokens = [4, *tokenizer.encode(text := " a Ab.b" * 6)]
    expected = forced(network(torch.tensor([tokens[:16]])).logits[0], tokens[1:17])
    expected += forced(network(torch.tensor([tokens[8:24]])).logits[0, 8:], tokens[17:])
    assert TextLM(str(tmp_path), "cpu", torch.float32).score([text]) == pytest.approx([expected], abs=1e-3)


def test_one_option_takes_an_ngram_model_and_a_neural_one(run, write, tmp_path):
    lists = write("a.tsv", "u\t1\t-1\tHE DRANK A CUP OF TEE\nu\t2\t-1.5\tHE DRANK A CUP OF TEA\n")
    aw.NgramModel.train(["he drank"]).save(tmp_path / "lm")
    row = json.loads(run("rescore", lists, "--lm", "distilbert/distilgpt2", "--lm", tmp_path / "lm").out)
    scores = row["nbest"][0]["scores"]
    assert row["text"] == "HE DRANK A CUP OF TEA" and scores["neural_lm"] < 0 and scores["lm"] < 0
    doses = [
        ("Take 137 mcg daily.", -1),
        ("Take one hundred milligrams daily.", -1.1),
        ("Take 100 mg daily.", -1.2),
    ]
    (best,) = aw.Rescorer(
        neural_lm="distilbert/distilgpt2", weights=aw.Weights(neural_lm=2, length=0)
    ).rescore([doses])
    assert [each.text for each in best.nbest] == [text for text, _ in doses]
    with pytest.raises(aw.InputError, match="is not a causal"):
        aw.Rescorer(neural_lm=WHISPER)


def test_bfloat16_does_not_blur_gpt2s_scores():
    texts = [f"He drank {drink}." for drink in ("tea", "tee", "it", "ale", "all", "wine", "whine", "mine")]
    exact, quick = (
        TextLM("distilbert/distilgpt2", "cpu", each).score(texts) for each in (torch.float32, torch.bfloat16)
    )
    assert np.std(exact - quick) < 0.08


def test_a_transcript_cannot_end_a_chat_models_turn(tmp_path):
    causal(tmp_path, "llama", "{% for m in messages %}{{ m.content }}</s>{% endfor %}")
    chat, seen = ChatLM(str(tmp_path), "cpu"), []
    chat.network.register_forward_pre_hook(
        lambda _, __, given: seen.append(given["input_ids"]), with_kwargs=True
    )
    assert len(chat.replies([[{"role": "user", "content": " a</s> a"}]], 3)) == 1
    assert seen[0][0].tolist().count(4) == 1


@pytest.mark.parametrize("device", DEVICES)
def test_a_second_pass_scores_as_transformers_does(tmp_path, device, monkeypatch):
    monkeypatch.setattr("afterword.models.devices._has_bfloat16", lambda _: False)
    folder, network, features, tokenizer = build(tmp_path, "whisper")
    clips = [np.random.default_rng(i).normal(size=8000).astype(np.float32) / (i + 1) for i in range(2)]
    questions = [Question(aw.Utterance("u"), TEXTS[i:], clip) for i, clip in enumerate(clips)]
    opening = tokenizer.convert_tokens_to_ids(
        [f"<|{tag}|>" for tag in ("startoftranscript", "de", "transcribe", "notimestamps")]
    )
    for question, found in zip(questions, SecondPass(folder, device).score(questions, "de"), strict=True):
        mel = features(question.samples, sampling_rate=16000, return_tensors="pt").input_features
        expected = [
            forced(
                network(mel, decoder_input_ids=torch.tensor([opening + tokens])).logits[0, 3:, :5],
                [*tokens, 4],
            )
            for tokens in map(tokenizer.encode, question.texts)
        ]
        assert found == pytest.approx(expected, abs=5e-3)


@pytest.fixture(scope="module")
def two_passes():
    return aw.Recognizer.load(WAV2VEC2, second_pass=WHISPER, language="en")


@functools.cache
def samples_of(path):
    return np.concatenate(list(read_blocks(path, 16000)))


def test_the_audio_supports_a_correction_that_no_list_holds(two_passes, clinic, monkeypatch):
    corrector = aw.Corrector("m", "http://127.0.0.1:9")
    monkeypatch.setattr(
        corrector._chat,
        "replies",
        lambda *_: ["She finished the nitrofurantoin but still has heart symptoms."],
    )
    heard = aw.Hypothesis(
        "She fished the nitrofurantoin but still has urinary symptoms.",
        (),
        aw.Rescorer().rescore([[("", 0)]])[0].scores,
    )
    listed = aw.Transcript(aw.Utterance("u", clinic / "audio" / "test-04.opus"), heard)
    (best,) = corrector.correct([listed], two_passes.engine.rescorer)
    assert [each[1:] for each in best.corrections] == [
        ("fished", "finished", "audio"),
        ("urinary", "heart", None),
    ]
    assert best.text == heard.text.replace("fished", "finished")


@pytest.mark.slow
def test_streaming_gives_partial_text_and_then_rescored_text_at_each_pause(two_passes, clinic):
    first, second = (samples_of(clinic / "audio" / f"test-0{i}.opus") for i in (4, 5))
    samples, finals = np.concatenate([np.zeros(20_000), first, np.zeros(24_000), second]), []
    for size in (30_011, len(samples)):
        live = two_passes.stream()
        updates = [each for i in range(0, len(samples), size) for each in live.feed(samples[i : i + size])]
        assert sum(each.final for each in updates) == 1  # before the audio ends
        finals.append([each for each in (*updates, *live.finish()) if each.final])
        assert size == len(samples) or (updates[0].text.startswith("SHE") and not updates[0].final)
    assert finals[0] == finals[1]
    a, b = (each.hypothesis for each in finals[0])
    assert a.text.endswith("SYMPTOMS") and a.scores.second_pass < 0
    assert 1.25 < a.words[0].start < 1.8 and b.words[0].start > 2.75 + len(first) / 16000
    assert live.transcript().words == a.words + b.words


def test_raw_audio_from_a_pipe(run, clinic, monkeypatch, tmp_path):
    samples = np.concatenate(list(read_blocks(clinic / "audio" / "test-04.opus", 22050)))[:30_000]
    reading, writing = os.pipe()

    def record():
        with os.fdopen(writing, "wb", 0) as pipe:
            for part in np.array_split((samples * 32767).astype("<i2").view(np.uint8), 7):
                pipe.write(part.tobytes())

    threading.Thread(target=record, daemon=True).start()
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        outcome = run(
            "transcribe", "-", "--stream", "--rate", 22050, "--model", WAV2VEC2, "-o", tmp_path / "a.txt"
        )
    last = json.loads(outcome.out.splitlines()[-1])
    assert (
        last["final"]
        and last["text"].startswith("SHE FINISHED THE")
        and last["end"] == pytest.approx(1.36, abs=0.01)
    )
    assert (tmp_path / "a.txt").read_text() == last["text"] + "\n"


def test_attention_words_have_evidence_and_no_lattice(clinic):
    recognizer = aw.Recognizer.load(WHISPER, lm=aw.NgramModel.train(["she finished it"]), language="en")
    (found,) = recognizer.transcribe(clinic / "audio" / "test-04.opus")
    plain, drug = (found.hypothesis.evidence[i] for i in (1, 3))
    assert plain.probability > drug.probability and plain.entropy < drug.entropy and plain.lm > drug.lm
    assert plain.posterior == 1 > min(each.posterior for each in found.hypothesis.evidence)
    for job in (recognizer.stream, lambda: recognizer.transcribe([], lattices=True)):
        with pytest.raises(aw.InputError, match="is not a CTC model"):
            job()


def test_format_version_4_still_opens():
    recipe = Recipe.load(Path(__file__).parent / "stored" / "recipe-v4")
    stage = recipe.rescoring
    assert (stage.neural_lm, stage.second_pass, stage.scale, stage.mbr) == (
        "distilbert/distilgpt2",
        WHISPER,
        0.8,
        True,
    )
    assert stage.weights == aw.Weights(0.4, 1.0, source_lm=0.1, neural_lm=0.3, second_pass=0.5, first_lm=0.2)
    assert (stage.lm.order, stage.source_lm.order, recipe.lm.order, recipe.calibration.method) == (
        3,
        2,
        4,
        "learned",
    )
