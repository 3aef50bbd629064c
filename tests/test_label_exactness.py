"""With no pruning, the transducer and attention searches equal a search of every token sequence.

The expected scores come from transformers' own forward passes, with no cache.
"""

import functools
import itertools
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
from test_search_exactness import TEXT, parts_of
from tiny_models import build

from afterword import NgramModel, Pruning, Utterance, Weights
from afterword.models.causal_lm import CausalLM
from afterword.models.families import load_model
from afterword.records import Chunk
from afterword.search.label_decoder import LabelDecoder
from afterword.text.folding import fold

TEXTS, END, LONGEST = [" a", "b", " Ab", "."], 4, 4
WEIGHTS = Weights(0.7, 0.4, 0.3, -1.1, -0.2, ilm=0.25, source_lm=0.15, neural_lm=0.35, shortfall=0.9)
SIGNED = [0.7, 0.4, 0.3, -1.1, -0.2, -0.25, -0.15, 0.35, -0.9]
FAMILIES = ["rnnt", "tdt", "whisper", "moonshine", "speech-llm"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return functools.cache(functools.partial(build, tmp_path_factory.mktemp("models")))


def noise(seconds, seed):
    return np.random.default_rng(seed).normal(size=round(16000 * seconds)).astype(np.float32) / 10


def chunk_of(model, clip, phrases=()):
    utterance = Utterance("u", phrases=tuple(phrases))
    return Chunk(
        utterance, model.frames_of([clip])[0], True, None, 0.0, 8 * len(clip) / 16000, [1.0] * 8, "de"
    )


def spelled(tokens):
    return "".join(TEXTS[token] for token in tokens)


def transducer_scores(network, features, clip):
    """Map each label sequence to its probability over all alignments, and its internal LM score."""
    frames = network.get_audio_features(**features([clip], sampling_rate=16000, return_tensors="pt"))
    frames = frames.pooler_output[0, : int(frames.attention_mask.sum())]
    durations = getattr(network.config, "durations", None)

    @functools.cache
    def joint(frame, tokens):
        predicted = network.decoder(torch.tensor([[END, *tokens]]))[0, -1]
        return network.joint(predicted, 0 if frame is None else frames[frame])

    totals = defaultdict(lambda: -np.inf)

    def walk(frame, on_frame, tokens, score):
        if frame >= len(frames):
            totals[tokens] = np.logaddexp(totals[tokens], score)
            return
        labels, skips = (part.log_softmax(0).tolist() for part in joint(frame, tokens).tensor_split([5]))
        for token, (skip, logp) in itertools.product(
            range(5), zip(durations or [0], skips or [0.0], strict=True)
        ):
            stays = skip == 0 and token != END and on_frame == 0
            after = tokens if token == END else (*tokens, token)
            walk(frame + (0 if stays else max(skip, 1)), int(stays), after, score + labels[token] + logp)

    walk(0, 0, (), 0.0)

    def prior(tokens):
        return sum(float(joint(None, tokens[:i])[:END].log_softmax(0)[t]) for i, t in enumerate(tokens))

    return {tokens: (score, prior(tokens)) for tokens, score in totals.items()}


def attention_logits(family, network, processor, clip, tokens, deaf):
    """Return [sequences, length + 1, 5] logits for token sequences of one length."""
    many = len(tokens)
    if family == "speech-llm":
        inputs = processor.apply_transcription_request(clip)
        prompt, audio = (
            inputs.pop("input_ids"),
            {name: inputs[name] for name in ("input_features", "input_features_mask")},
        )
        embedded = network.get_input_embeddings()(prompt)[0]
        embedded[prompt[0] == 5] = network.get_audio_features(**audio).pooler_output
        embedded = embedded[prompt[0] != 5] if deaf else embedded
        whole = torch.cat([embedded.expand(many, -1, -1), network.get_input_embeddings()(tokens)], 1)
        logits = network(inputs_embeds=whole).logits[:, len(embedded) - 1 :]
        return torch.cat([logits[..., :END], logits[..., END:].logsumexp(-1, keepdim=True)], -1)
    features = getattr(processor, "feature_extractor", processor)(
        [clip], sampling_rate=16000, return_tensors="pt"
    )
    heard = network.get_encoder()(features[network.main_input_name])
    heard.last_hidden_state = (heard.last_hidden_state * (not deaf)).expand(many, -1, -1)
    opening = torch.tensor([5, 7, 10, 12] if family == "whisper" else [END]).expand(many, -1)
    logits = network(encoder_outputs=heard, decoder_input_ids=torch.cat([opening, tokens], 1)).logits
    return logits[:, opening.shape[1] - 1 :, :5]


def attention_scores(family, network, processor, clip):
    found = {}
    for length in range(LONGEST + 1):
        sequences = list(itertools.product(range(END), repeat=length))
        ended = torch.tensor([[*tokens, END] for tokens in sequences])
        logits = (
            attention_logits(family, network, processor, clip, ended[:, :-1], deaf) for deaf in (False, True)
        )
        scores = (each.log_softmax(-1).gather(2, ended[..., None]).sum((1, 2)).tolist() for each in logits)
        found |= zip(sequences, zip(*scores, strict=True), strict=True)
    return found


@functools.cache
def neural_score(network, tokenizer, tokens):
    pieces = [piece for token in tokens for piece in tokenizer.encode(TEXTS[token], add_special_tokens=False)]
    ids = torch.tensor([tokenizer.eos_token_id, *pieces, tokenizer.eos_token_id])
    return float(network(ids[None, :-1]).logits[0].log_softmax(1).gather(1, ids[1:, None]).sum())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("family", "neural"),
    [
        *((family, None) for family in FAMILIES),
        *(
            pytest.param(family, neural, marks=[pytest.mark.slow] * (family in ("rnnt", "tdt")))
            for neural, families in (("gpt2", FAMILIES), ("gpt2-other-pieces", ("tdt", "whisper")))
            for family in families
        ),
    ],
)
def test_equals_exhaustive_search(tiny, monkeypatch, family, neural, device):
    name, network, processor, *_ = tiny(family)
    model = load_model(name, device, torch.float32)
    monkeypatch.setattr(model, "most_tokens", lambda _: LONGEST)
    clips, lists = (
        [noise(0.16, 0), noise(0.24 if family == "tdt" else 0.1, 1)],
        [["a ab", "abb"], ["ab", "b a"]],
    )
    clips = [np.pad(clip, (0, max(0, 3200 - len(clip)))) for clip in clips]
    chunks = [
        chunk_of(model, clip, phrases if neural else ()) for clip, phrases in zip(clips, lists, strict=True)
    ]
    lm, source = NgramModel.train(TEXT, 3), NgramModel.train(TEXT[::-2], 2)
    if neural:
        neural_lm = CausalLM(tiny(neural)[0], model.labels, model.end, device, torch.float32)
        decoder = LabelDecoder(
            model, lm, WEIGHTS, source_lm=source, neural_lm=neural_lm, pruning=Pruning.none()
        )
    else:
        decoder = LabelDecoder(model, weights=Weights(length=0, shortfall=0), pruning=Pruning.none())
    for clip, chunk, found in zip(clips, chunks, decoder.transcripts(chunks, 10_000), strict=True):
        own = (
            transducer_scores(network, processor, clip)
            if model.transduction
            else attention_scores(family, network, processor, clip)
        )
        expected = {}
        for tokens, (acoustic, prior) in own.items():
            folded = fold(spelled(tokens))
            parts = [0, len(folded.split()), 0, 0, 0, 0, 0, 0]
            parts.append(max(0, 1.5 * chunk.seconds - max(parts[1], len("".join(folded.split())) / 4.5)))
            if neural:
                parts[:5] = parts_of(folded, lm, chunk.utterance.phrases)
                parts[5:8] = prior, source.score(folded), neural_score(*tiny(neural)[1:], tokens)
            scores = (acoustic + (np.dot(parts, SIGNED) if neural else 0), acoustic, *parts)
            words = " ".join(folded.split())
            expected[words] = max(expected.get(words, (scores, "")), (scores, spelled(tokens).strip()))
        ranked = sorted(expected.values(), reverse=True)
        assert len(found.nbest) == len(ranked) > 20
        assert found.text == ranked[0][1]
        for hypothesis in found.nbest:
            scores, _ = expected[" ".join(fold(hypothesis.text).split())]
            assert hypothesis.scores == pytest.approx((*scores, 0, 0), abs=2e-3), hypothesis.text


@pytest.mark.filterwarnings("ignore:Using the model-agnostic")
@pytest.mark.filterwarnings("ignore:The text of")
@pytest.mark.parametrize("family", ["rnnt", "moonshine"])
def test_beam_1_is_transformers_greedy(tiny, family):
    name, network, processor, *_ = tiny(family)
    model = load_model(name, "cpu", torch.float32)
    decoder = LabelDecoder(model, pruning=Pruning(beam=1))
    features = getattr(processor, "feature_extractor", processor)
    clips = [noise(0.5 + seed / 7, seed) for seed in range(6)]
    for clip, found in zip(clips, decoder.transcripts(chunk_of(model, clip) for clip in clips), strict=True):
        limit = {"max_new_tokens": 100 if model.transduction else model.most_tokens("")}
        output = network.generate(**features([clip], sampling_rate=16000, return_tensors="pt"), **limit)
        tokens = getattr(output, "sequences", output)[0].tolist()
        assert found.text == spelled(token for token in tokens if token != END).strip()


@pytest.mark.filterwarnings("ignore:The text of")
@pytest.mark.parametrize("family", ["rnnt", "tdt", "whisper"])
def test_batching_changes_nothing(tiny, family):
    model = load_model(tiny(family)[0], "cpu", torch.float32)
    decoder = LabelDecoder(model, NgramModel.train(TEXT, 3), replace(WEIGHTS, length=1.5))
    chunks = [chunk_of(model, noise(0.3 + seed / 5, seed), ["ab a"] * (seed % 2)) for seed in range(9)]
    for chunk, together in zip(chunks, decoder.transcripts(chunks, 3), strict=True):
        (alone,) = decoder.transcripts([chunk], 3)
        assert [each.text for each in alone.nbest] == [each.text for each in together.nbest]
        assert alone.hypothesis.scores == pytest.approx(together.hypothesis.scores, abs=1e-3)
        assert [word[:3] for word in alone.words] == [word[:3] for word in together.words]


def test_a_neural_lm_must_split_words_as_the_model_does(tiny):
    with pytest.raises(ValueError, match="splits words unlike"):
        CausalLM(tiny("gpt2")[0], ["▁x", "▁y", "z", "b", "<blank>"], 4)
    with pytest.raises(ValueError, match="not a causal"):
        CausalLM(tiny("tdt")[0], ["▁a", "<blank>"], 1)
