"""Tiny models of each family, built from a config, with random weights."""

import json

import torch
import transformers as tf
from helpers import LETTERS
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

WORDS = ["Ġa", "b", "ĠAb", "."]
SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
SHALLOW = {**SMALL, "num_hidden_layers": 1}
WAVE = {**SHALLOW, "vocab_size": len(LETTERS), "conv_dim": [8] * 7, "num_conv_pos_embedding_groups": 2}
WHISPER_TAGS = [
    "startoftranscript",
    "en",
    "de",
    "hi",
    "translate",
    "transcribe",
    "startofprev",
    "notimestamps",
]
CHAT = (
    "{% for part in messages[0].content %}{{ '<|pad|>' if part.type == 'audio' else ' a' }}{% endfor %}"
    "{{ 'b' }}"
)


def tokenizer_of(words, *specials, **roles):
    inner = Tokenizer(models.Unigram([(word, -1.0) for word in words], unk_id=0))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens(list(specials))
    return tf.PreTrainedTokenizerFast(tokenizer_object=inner, **roles)


def transducer(durations):
    encoder = {**SMALL, "subsampling_conv_channels": 4}
    sizes = {"vocab_size": 5, "blank_token_id": 4, "decoder_hidden_size": 8, "max_symbols_per_step": 2}
    if durations:
        model = tf.ParakeetForTDT(tf.ParakeetTDTConfig(**sizes, durations=durations, encoder_config=encoder))
        model.generation_config.suppress_tokens = list(range(5, 5 + len(durations)))
    else:
        model = tf.ParakeetForRNNT(tf.ParakeetRNNTConfig(**sizes, encoder_config=encoder))
    model.generation_config.decoder_start_token_id = model.generation_config.pad_token_id = 4
    return model, tf.ParakeetFeatureExtractor(), tokenizer_of(WORDS, "<blank>")


def whisper():
    tokenizer = tokenizer_of(WORDS, "<|endoftext|>", *(f"<|{tag}|>" for tag in WHISPER_TAGS))
    sides = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    config = tf.WhisperConfig(
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sides.items()},
        **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 4),
        vocab_size=len(tokenizer),
        d_model=16,
        max_target_positions=24,
        decoder_start_token_id=5,
        begin_suppress_tokens=None,
    )
    return tf.WhisperForConditionalGeneration(config), tf.WhisperFeatureExtractor(), tokenizer


def moonshine():
    config = tf.MoonshineConfig(
        **{
            f"{side}_num_{name}": 2
            for side in ("encoder", "decoder")
            for name in ("hidden_layers", "attention_heads")
        },
        **{"hidden_size": 16, "intermediate_size": 16, "vocab_size": 5, "max_position_embeddings": 20},
        **dict.fromkeys(("decoder_start_token_id", "bos_token_id", "eos_token_id"), 4),
    )
    features = tf.Wav2Vec2FeatureExtractor(do_normalize=False)
    return tf.MoonshineForConditionalGeneration(config), tf.Wav2Vec2Processor(
        features, tokenizer_of(WORDS, "</s>")
    )


def speech_llm():
    tokenizer = tokenizer_of(WORDS, "</s>", "<|pad|>", pad_token="</s>")
    text = {**SMALL, "num_key_value_heads": 1, "vocab_size": 5 + 1, "eos_token_id": [4, 5], "bos_token_id": 4}
    config = tf.GlmAsrConfig(
        audio_config={**SMALL, "intermediate_size": 64, "num_key_value_heads": 2, "num_mel_bins": 80},
        text_config={**text, "max_position_embeddings": 20},
        audio_token_id=5,
    )
    model = tf.GlmAsrForConditionalGeneration(config)
    model.generation_config.eos_token_id = [4, 5]
    return model, tf.GlmAsrProcessor(tf.WhisperFeatureExtractor(), tokenizer, chat_template=CHAT)


def causal_lm(words=WORDS):
    config = tf.GPT2Config(
        vocab_size=len(words) + 1,
        n_embd=16,
        n_layer=2,
        n_head=2,
        bos_token_id=len(words),
        eos_token_id=len(words),
    )
    return tf.GPT2LMHeadModel(config), tokenizer_of(words, "</s>", eos_token="</s>")


BUILDERS = {
    "rnnt": lambda: transducer(None),
    "tdt": lambda: transducer([0, 1, 2]),
    "whisper": whisper,
    "moonshine": moonshine,
    "speech-llm": speech_llm,
    "gpt2": causal_lm,
    "gpt2-other-pieces": lambda: causal_lm(["Ġa", "b", "ĠA", ".", "Ġ"]),
}


def build(folder, family):
    """Save the model, with weights large enough for every input to matter. Return its folder and parts."""
    torch.manual_seed(0)
    model, *others = BUILDERS[family]()
    for weights in model.parameters():
        if weights.ndim > 1:
            torch.nn.init.normal_(weights, std=1.5 / weights[0].numel() ** 0.5)
    for part in (model.eval().requires_grad_(False), *others):
        part.save_pretrained(folder / family)
    return str(folder / family), model, *others


def build_ctc(folder, family):
    torch.manual_seed(0)
    if family == "parakeet":
        encoder = {**SHALLOW, "subsampling_conv_channels": 4}
        config = tf.ParakeetCTCConfig(vocab_size=len(LETTERS), pad_token_id=0, encoder_config=encoder)
        features = tf.ParakeetFeatureExtractor()
    elif family == "w2v-bert":
        config, features = (
            tf.Wav2Vec2BertConfig(**SHALLOW, vocab_size=len(LETTERS)),
            tf.SeamlessM4TFeatureExtractor(),
        )
    else:
        masked = family == "hubert"
        kind = tf.HubertConfig if masked else tf.Wav2Vec2Config
        config = kind(**WAVE, feat_extract_norm="layer" if masked else "group")
        features = tf.Wav2Vec2FeatureExtractor(return_attention_mask=masked)
    tf.AutoModelForCTC.from_config(config).save_pretrained(folder)
    features.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps({label: i for i, label in enumerate(LETTERS)}))
    tf.Wav2Vec2CTCTokenizer(folder / "vocab.json").save_pretrained(folder)
    return str(folder)


def build_any(folder, family):
    """Return the folder of a recognizer of any family."""
    return build(folder, family)[0] if family in BUILDERS else build_ctc(folder / family, family)


def build_encoder(folder, kind):
    """A checkpoint as self-supervised training leaves it: no head, and no tokenizer."""
    torch.manual_seed(0)
    codebook = {
        "codevector_dim": 8,
        "proj_codevector_dim": 8,
        "num_codevectors_per_group": 4,
        "num_negatives": 5,
    }
    config = kind.config_class(**WAVE | {"hidden_size": 32}, **codebook, layerdrop=0.0)
    kind(config).save_pretrained(folder / "encoder")
    tf.Wav2Vec2FeatureExtractor().save_pretrained(folder / "encoder")
    return str(folder / "encoder")
