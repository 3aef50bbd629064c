"""Partial and stable text while emissions arrive."""

import itertools
import json

import numpy as np
import pytest
from helpers import LETTERS, random_emissions, speak

from afterword import CTCDecoder, NgramModel, Phrase

PHRASES = [
    "A B",
    "B Ab A",
    Phrase("Cee", sounds_like=["b a", "ab ab b"]),
    Phrase("Dee Dee", 1, ["a"], ["b b"]),
]


def partials(decoder, emissions, size, **options):
    """Feed a stream, check every promise that it makes, and return what it showed."""
    stream, shown = decoder.stream(**options), []
    for first in range(0, len(emissions), size):
        stream.feed(emissions[first : first + size])
        shown.append(stream.partial())
    final = stream.finish()
    for earlier, later in itertools.pairwise(shown):
        assert later.stable.startswith(earlier.stable) and later.text.startswith(later.stable)
    for each in shown:
        assert final.text.startswith(each.stable)
        assert final.words[: each.stable_words] == each.words[: each.stable_words]
        assert "".join(word.word for word in each.words) == each.text.replace(" ", "")
    assert stream.partial() == ("", "", (), 0)
    return shown, final


@pytest.mark.parametrize(
    "labels",
    [["", " ", "a", "b"], ["", "▁a", "b", "▁ab", "a", "▁", "'", "."], ["", " ", "a", "b", "我", "去"]],
)
@pytest.mark.parametrize(("with_lm", "phrases"), [(False, []), (True, []), (False, PHRASES), (True, PHRASES)])
def test_stable_text_never_changes(labels, with_lm, phrases):
    lm = NgramModel.train(["a b ab", "ab ab ba", "b a"], 3) if with_lm else None
    decoder = CTCDecoder(labels, lm=lm, phrases=phrases[:2])
    for seed, size in enumerate((1, 3, 40)):
        emissions = random_emissions(seed, 400, len(labels), 3)
        shown, final = partials(decoder, emissions, size, phrases=phrases[2:])
        assert final == decoder.decode(emissions, phrases[2:])
        assert shown[-1].stable_words > 0.8 * len(final.words)
        partials(decoder, emissions, size, phrases=phrases[2:], nbest=3, start=5.0)


def test_a_list_keeps_the_promise_too():
    decoder = CTCDecoder(["", " ", "a", "b", "c"])
    for seed in range(40):
        assert partials(decoder, np.random.default_rng(seed).normal(0, 2, (60, 5)), 60, nbest=2)[1].text


def test_a_phrase_in_progress_is_not_stable():
    decoder = CTCDecoder(LETTERS, phrases=[Phrase("Siobhan", sounds_like="shiv on")])
    shown, final = partials(decoder, speak(LETTERS, "ask shiv on to call"), 2)
    assert [key for key, _ in itertools.groupby(each.stable for each in shown)] == [
        "",
        "ask",
        "ask Siobhan",
        "ask Siobhan to",
    ]
    assert (shown[7].text, shown[-1].text, final.text) == ("ask shiv", *["ask Siobhan to call"] * 2)


def test_words_that_each_begin_some_title_still_settle():
    titles = [f"{word} Tonight" for word in ("Play", "That", "One", "Again", "Now")]
    shown, _ = partials(CTCDecoder(LETTERS, phrases=titles), speak(LETTERS, "play that one again now"), 2)
    assert shown[-1].stable == "play that one"


def test_real_speech_settles_within_a_few_words(data):
    labels = json.loads((data / "emissions" / "labels.json").read_text())
    with np.load(data / "emissions" / "dev-other.npz") as arrays:
        emissions = np.concatenate([arrays[name] for name in list(arrays)[:40]])
    decoder = CTCDecoder(labels, lm=NgramModel.train_files(data / "text" / "consultations.txt"))
    shown, final = partials(decoder, emissions, 10)
    assert final == decoder.decode(emissions)
    assert np.mean([len(each.words) - each.stable_words for each in shown]) < 3
