"""Multi-talker WER and diarization error, against brute force."""

import itertools
import random

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein

from afterword import InputError, score, score_files
from afterword.metrics.diarization import Turn, diarization_errors
from afterword.metrics.meetings import Segment, assign_segments, match_speakers


def meetings(count):
    generator = random.Random(0)

    def side():
        return [
            Segment(generator.choice("xyz"), generator.choices("abc", k=generator.randint(0, 4)))
            for _ in range(generator.randint(1, 5))
        ]

    return [(side(), side()) for _ in range(count)]


def said_by(segments, speaker):
    return [word for segment in segments if segment.speaker == speaker for word in segment.words]


def errors(streams):
    return sum(len(stream.alignment.edits) for stream in streams)


def test_cpwer_is_the_best_permutation():
    for ours, theirs in meetings(100):
        orders = (zip("xyz", order, strict=True) for order in itertools.permutations("xyz"))
        best = min(
            sum(Levenshtein.distance(said_by(ours, a), said_by(theirs, b)) for a, b in each)
            for each in orders
        )
        assert errors(match_speakers(ours, theirs, timed=False)) == best


def test_orcwer_is_the_best_assignment():
    for ours, theirs in meetings(100):
        streams = sorted({segment.speaker for segment in theirs if segment.words} or "x")
        best = min(
            sum(
                Levenshtein.distance(
                    said_by(map(Segment, choice, [s.words for s in ours]), name), said_by(theirs, name)
                )
                for name in streams
            )
            for choice in itertools.product(streams, repeat=len(ours))
        )
        assert errors(assign_segments(ours, theirs)) == best


def test_edits_never_cross_speakers():
    assert score(["the cat", "sat on"], ["the cat sat", "on"], metric="cpwer").wer == 0.5
    assert score(["the cat", "sat on"], ["sat on", "the cat", "so"], metric="cpwer").insertions == 1
    assert score(["the cat", "sat on"], ["the cat sat on"], metric="orcwer").errors == 0


def test_orcwer_refuses_what_it_could_not_finish():
    with pytest.raises(InputError, match="past its limit"):
        score(["a b"] * 100, ["a " * 500] * 4, metric="orcwer")


def test_tcpwer_needs_words_near_in_time(write):
    files = write("r.stm", "m 1 A 0 2 good morning\n"), write("h.stm", "m 1 x 6 8 good morning\n")
    assert [score_files(*files, metric="tcpwer", collar=collar).errors for collar in (1, 7)] == [4, 0]
    assert score_files(*files, metric="cpwer").errors == 0


def rttm(*turns):
    return "".join(f"SPEAKER r 1 {a} {b - a} <NA> <NA> {who} <NA> <NA>\n" for a, b, who in turns)


def test_false_alarms_outside_the_reference_count(run, write):
    files = write("r.rttm", rttm((5, 20, "A"))), write("h.rttm", rttm((0, 20, "x")))
    result = run("score", *files, "--json").json
    assert (result["der"], result["false_alarm"], result["jer"]) == pytest.approx((1 / 3, 1 / 3, 1 / 4))
    assert run("score", *files, "--uem", write("u.uem", "r 1 5 20\n"), "--json").json["der"] == 0
    assert "DER 33.33%" in run("score", *files).out


def test_the_collar_is_on_each_side(write):
    files = write("r.rttm", rttm((1, 11, "A"))), write("h.rttm", rttm((1.25, 11.3, "x")))
    assert score_files(*files, collar=0.25).der == pytest.approx(0.05 / 9.5)


def test_der_equals_a_count_second_by_second():
    generator = random.Random(0)
    for _ in range(100):
        ours, theirs = (
            [
                Turn(at := generator.randint(0, 20), at + generator.randint(1, 8), generator.randrange(3))
                for _ in range(5)
            ]
            for _ in range(2)
        )
        said, heard = (
            [{t.speaker for t in side if t.start <= s < t.end} for s in range(30)] for side in (ours, theirs)
        )
        best = min(
            sum(
                max(len(a), len(b)) - len({order[who] for who in a} & b)
                for a, b in zip(said, heard, strict=True)
            )
            for order in itertools.permutations(range(3))
        )
        seconds, _ = diarization_errors(ours, theirs, None, 0, False)
        assert (seconds.speech, np.sum(seconds[1:])) == (sum(map(len, said)), best)


def test_shared_utterance_ids_do_not_hide_speaker_errors(write):
    rows = [
        {"id": i, "recording": "call.1", "start": i, "end": i + 1, "text": text}
        for i, text in enumerate("ab")
    ]
    files = (
        write("r.jsonl", [row | {"speaker": row["id"]} for row in rows]),
        write("h.jsonl", [row | {"speaker": "x"} for row in rows]),
    )
    assert (score_files(*files, metric="cpwer").wer, score_files(*files, metric="der").der) == (1, 0.5)


@pytest.mark.parametrize("metric", ["der", "cpwer", "tcpwer"])
def test_too_many_speakers_are_refused(run, write, metric):
    crowd = write("crowd.stm", "".join(f"talk 1 s{i} {i} {i + 1} hello\n" for i in range(2001)))
    outcome = run("score", crowd, crowd, "--metric", metric)
    assert outcome.status == 2 and "over 2,000 speakers" in outcome.err
