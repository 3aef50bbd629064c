import gc
import itertools
import json
import random
import subprocess
import sys

import pytest
from helpers import systems

from afterword import InputError, compare, score
from afterword.metrics.alignment import unit_alignment
from afterword.metrics.changes import changed_words
from afterword.metrics.corpus import Alignments
from afterword.metrics.origins import Origins
from afterword.metrics.word_facts import judge_words
from afterword.records import Span
from afterword.text.normalizers import Tokenizer, built_in


def test_rates_are_pooled_and_empty_references_count():
    assert score(["a", "b " * 9], ["x", "b " * 9]).wer == 0.1
    result = score(["", "[noise]", "c"], ["a b", "d", "c"])
    assert (result.insertions, result.utterances, result.wer) == (3, 3, 3)
    with pytest.raises(InputError, match="no words"):
        score("", "a")


def test_units():
    assert [score("我想去 Paris 玩", "", unit=u).reference_words for u in ("mixed", "word", "char")] == [
        5,
        3,
        9,
    ]
    assert [score("A, b", "a b", normalizer=n).errors for n in ("none", "lower", "basic")] == [1, 1, 0]


def test_keywords_are_scored_apart():
    references = ["take metformin in new york", "a new pill", "no drugs"]
    hypotheses = ["take metformin in new work", "a few pill", "no metformin drugs"]
    listed = score(references, hypotheses, keywords=["Metformin", "New York"]).keywords
    assert (listed.b_wer, listed.u_wer, listed.precision, listed.recall) == (2 / 3, 1 / 7, 1 / 2, 1 / 2)
    assert score(references, hypotheses, keywords=[["metformin"], [], []]).keywords.b_wer == 0


def test_changed_words():
    result = compare("take metformin at night", "take met form in at night", "take metformin a night")
    fixed, broken = changed_words(*(system.aligned for system in result.systems))
    assert (fixed, broken) == ([("metformin", "met form in", 1)], [("at", "a", 1)])


def test_the_commands_join_by_id(run, write):
    ids = [f"s{i}-1" for i in range(8)]
    reference, a, b = (
        write(f"{name}.jsonl", [{"id": i, "text": text} for i, text in zip(ids, texts, strict=True)][::step])
        for name, texts, step in zip("rab", systems([1, 2, 3, 2, 1, 2, 3, 4]), (1, -1, -1), strict=True)
    )
    result = run("compare", reference, a, b, a, "--speaker-pattern", "^(.*)-", "--json").json
    assert [(p["verdict"], p["interval"]["resampled"]) for p in result["pairs"]] == list(
        zip(("better", "undecided", "worse"), itertools.repeat("speakers"))
    )
    assert "b is better than a, with 45.0% fewer errors" in run("compare", reference, a, b).out
    assert "WER 25.00%" in run("score", reference, a).out

    partial = run("score", reference, write("p.jsonl", [{"id": "s0-1", "text": "w0"}]), "--json").json
    assert partial["deletions"] == 159 and "lacks 7 utterances" in partial["notes"][0]
    for rows, message in [
        (["zz"], "ids that the references lack: 'zz'"),
        (["s0-1"] * 2, "line 2: repeats the id"),
    ]:
        outcome = run("score", reference, write("bad.jsonl", [{"id": i, "text": ""} for i in rows]))
        assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


def test_one_utterance_is_valid_json(run, write):
    outcome = run("score", write("r.txt", "a b\n"), write("h.txt", "a\n"), "--json")
    assert json.loads(outcome.out, parse_constant=pytest.fail)["interval"]["high"] is None


def test_names_stay_text_in_the_terminal(run, write):
    reference = write("r.txt", "a b\n")
    outcome = run("compare", reference, write("[bold]x\x1b.txt", "a\n"), reference)
    assert "[bold]x" in outcome.out and "\x1b" not in outcome.out


def test_scoring_starts_neither_numba_nor_torch():
    program = "import sys, afterword.cli.main, afterword as aw; aw.score('a', 'b'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {"numba", "torch"}.isdisjoint(loaded.split())


def test_what_is_shown_is_what_is_counted(run, write):
    files = (
        write("r.txt", "u_1 a b\nu_2 我 b c d e\nu_3 z\n"),
        write("h.txt", "u_1 a x\nu_2 我 x c e f g h\nu_3 z\n"),
    )
    shown = run("score", *files, "--align", "--costs", "sclite").out
    assert shown.index("u_2: 5 errors in 5 words") < shown.index("u_1: 1 error") and "u_3" not in shown
    assert "REF 我 b c d e * * *\nHYP 我 x c * e f g h\n       S   D   I I I\n" in shown
    result = run("score", *files, "--align", "--json").json
    operations = [column["operation"] for each in result["alignments"] for column in each["columns"]]
    assert [operations.count(name[:-1]) for name in ("substitutions", "deletions", "insertions")] == [
        result[name] for name in ("substitutions", "deletions", "insertions")
    ]
    assert result["confusions"]["substitutions"][0] == {"reference": "b", "hypothesis": "x", "times": 2}


def test_mer_and_wil():
    result = score("a b c d", "a x c d e")
    assert (result.mer, result.wil) == pytest.approx((2 / 5, 1 - 3 / 4 * 3 / 5))


def test_gates(run, write):
    reference, a, b = (
        write(f"{name}.tsv", "".join(f"u{i}\t{text}\n" for i, text in enumerate(texts)))
        for name, texts in zip("rab", systems([1, 2, 3, 2, 1, 2, 3, 4]), strict=True)
    )
    limits = {"25%": 0, "0.25": 0, "25": 0, "24.9%": 1, "0.2": 1, "soon": 2}
    assert {limit: run("score", reference, a, "--fail-above", limit).status for limit in limits} == limits
    assert run("compare", reference, a, b, "--fail-if-worse", "--fail-above", "20%").status == 0
    failed = run("compare", reference, b, a, "--fail-if-worse", "--json")
    assert (failed.status, failed.json["pairs"][0]["verdict"]) == (
        1,
        "worse",
    ) and "a is worse than b" in failed.err


def test_groups_from_the_command_line(run, write):
    reference = write("r.csv", "id,text,Ward\nu1,a b,east\nu2,c d,west\nu3,e, WEST\n")
    hypothesis = write("h.csv", "id,text\nu1,a b\nu2,c x\nu3,e\n")
    groups = run("score", reference, hypothesis, "--by", "ward", "--json").json["groups"]["ward"]
    assert {name: group["wer"] for name, group in groups.items()} == {"east": 0, "west": 1 / 3}
    assert "west is 33.33 points above east" in run("score", reference, hypothesis, "--by", "ward").out
    assert "has no column 'age'" in run("score", reference, hypothesis, "--by", "age").err


def test_jobs_leave_the_collector_as_it_was(run, write):
    before = gc.get_threshold()
    assert run("score", write("r.txt", "a b\n"), write("h.txt", "a\n")).status == 0
    assert run("score", write("r.txt", "a b\n"), "missing.txt").status == 2
    assert (gc.get_threshold(), gc.isenabled()) == (before, True)


def test_judged_words_are_those_of_the_alignments():
    chance, tokenizer = random.Random(0), Tokenizer(built_in("none"))
    ours, theirs = ([chance.choices("abc", k=chance.randrange(6)) for _ in range(200)] for _ in range(2))
    alignments = Alignments.of(list(map(unit_alignment, ours, theirs)))
    spans = [[Span(word, u, j) for j, word in enumerate(words)] for u, words in enumerate(theirs)]
    assert list(zip(*judge_words(alignments, Origins(spans, tokenizer)), strict=True)) == [
        (spans[u][j], kind == "equal", u, max(i - (kind == "insert"), 0))
        for u, alignment in enumerate(alignments)
        for kind, i, j in alignment.columns()
        if kind != "delete"
    ]
