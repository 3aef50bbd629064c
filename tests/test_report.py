"""The HTML report: what is in the file, and how it behaves in Chromium."""

import base64
import hashlib
import json
import pickle
import re
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
from helpers import systems

import afterword as aw
from afterword.report.plots import Axis
from afterword.stats.interval import numbered
from afterword.stats.resampling import resampled_ratios

HOSTILE = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    '"><svg/onload=window.hacked=1>',
    "=HYPERLINK(1)",
    "<!--{{7*7}}&amp;",
    "__proto__",
]


@pytest.fixture
def visit(browser):
    """Open a report. It must raise no error, and ask for nothing but local files."""
    problems, pages = [], []

    def visit(path, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", problems.append)
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on(
            "request", lambda asked: asked.url.startswith(("file:", "data:")) or problems.append(asked.url)
        )
        page.goto(path.as_uri())
        if page.locator("#rows").count():
            page.wait_for_selector("#rows article")
        return page

    yield visit
    for page in pages:
        page.close()
    assert not problems


def headings(path):
    return re.findall(r"<h2>(.*?)</h2>", path.read_text())


def packed(path):
    return json.loads(zlib.decompress(base64.b64decode(re.search(r'stream">(.*?)<', path.read_text())[1])))


def ids_shown(page):
    return page.locator("#rows h3").all_text_contents()


def lines_of(card):
    """Each system's words, and the reference's, from all the tables of an alignment."""
    rows = card.locator("tr").evaluate_all("rows => rows.map(r => [...r.cells].map(c => c.textContent))")
    lines = {}
    for name, *cells in rows:
        lines.setdefault(name, []).extend(cell.lstrip("+") for cell in cells if cell not in ("", "—"))
    return {name: " ".join(words) for name, words in lines.items()}


@pytest.fixture
def compared(run, write, tmp_path):
    random, words = np.random.default_rng(0), [f"w{i}" for i in range(30)]
    said = [random.choice(words, random.integers(3, 40)).tolist() for _ in range(45)]

    def garbled(line, rate):
        choices = ([[word], [], ["x"], [word, "y", "z"]] for word in line)
        return [w for each in choices for w in each[random.choice(4, p=[1 - 3 * rate, *[rate] * 3])]]

    texts = {"reference": said} | {n: [garbled(s, r) for s in said] for n, r in (("old", 0.1), ("new", 0.02))}
    paths = [
        write(f"{name}.jsonl", [
            {"id": f"u{i}", "text": " ".join(line), "speaker": f"s{i % 9}", "ward": "ab"[i % 2]}
            for i, line in enumerate(lines)
        ])
        for name, lines in texts.items()
    ]  # fmt: skip
    result = run(
        "compare", *paths, "--by", "ward", "--normalizer", "lower", "--report", tmp_path / "r.html", "--json"
    )
    return (
        tmp_path / "r.html",
        {name: list(map(" ".join, lines)) for name, lines in texts.items()},
        result.json,
    )


def test_a_comparison_opens_with_its_verdict_and_records_its_inputs(compared, tmp_path):
    path, _, result = compared
    text = path.read_text()
    old, new = (each["wer"] for each in result["systems"])
    sentence = f"new is better than old, with {1 - new / old:.1%} fewer errors: {new:.2%} against {old:.2%}."
    assert f"<h1>{sentence}</h1>" in text
    assert headings(path) == [
        *("Systems", "Uncertainty", "Groups", "Normalization", "Fixed and broken", "Confusions"),
        *("Alignments", "Record"),
    ]
    assert "Drawing 9 speakers" in text and "Drawing 45 utterances" in text
    for name in ("reference", "old", "new"):
        assert hashlib.sha256((tmp_path / f"{name}.jsonl").read_bytes()).hexdigest() in text
    assert f"afterword {aw.__version__}" in text and "<td>lower</td>" in text


def test_the_browser_shows_every_word_of_every_system(compared, visit):
    path, texts, _ = compared
    page, seen = visit(path, viewport={"width": 800, "height": 600}), []
    page.select_option("#sort", "Id")
    for _ in range(5):
        for card in page.locator("#rows article").all():
            seen.append(lines_of(card))
        page.locator("#next").press("Enter")
    assert seen == [{name: lines[i] for name, lines in texts.items()} for i in range(45)]
    assert page.evaluate("document.documentElement.scrollWidth") <= 800


def test_searching_filtering_and_sorting(compared, visit):
    path, texts, _ = compared
    page = visit(path)
    old, new = (
        np.array(
            [
                aw.score(*pair, normalizer="lower").errors
                for pair in zip(texts["reference"], texts[name], strict=True)
            ]
        )
        for name in ("old", "new")
    )
    assert ids_shown(page) == [f"u{i}" for i in np.argsort(-new, kind="stable")[:10]]
    page.select_option("#sort", "Largest gain")
    assert ids_shown(page) == [f"u{i}" for i in np.argsort(new - old, kind="stable")[:10]]
    page.select_option("#filter", "Without errors")
    assert f"of {(new == 0).sum()} utterances" in page.text_content("#count")
    page.select_option("#filter", "All utterances")
    across_an_edit = sum(any("z w1" in lines[i] for lines in texts.values()) for i in range(45))
    page.select_option("#group", "ward: b")
    assert "of 22 utterances" in page.text_content("#count")
    page.select_option("#group", "All")
    for query, count in (("Z,  W1", across_an_edit), ("U4", 6)):
        page.fill("#search", query)
        page.locator("#count", has_text=f"of {count} utterances").wait_for(timeout=5000)
    page.fill("#search", "(.*")
    page.locator("#count", has_text="No utterance matches").wait_for(timeout=5000)


@pytest.mark.parametrize(
    ("said", "options", "queries"),
    [
        (
            "Hello, Dr. Lee. I can't take 500mg.",
            {"language": "en"},
            ["Dr. Lee", "can’t take 500mg", "HELLO?"],
        ),
        ("我想去 Paris 玩", {}, ["想去", "去Paris"]),
        ("the cat", {"unit": "char"}, ["cat", "the c"]),
    ],
)
def test_a_search_finds_text_as_it_was_written(visit, tmp_path, said, options, queries):
    aw.write_report(aw.score([said, "other"], ["x", "other"], **options), tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    for query in queries:
        page.fill("#search", query)
        page.select_option("#sort", "Id")  # which does not wait for more typing
        assert ids_shown(page) == ["1"] and page.locator(".found").count()


def test_files_of_one_name_get_short_names_and_lists_are_not_copied(run, write, tmp_path):
    files = [write(f"{name}/out.txt", text) for name, text in (("r", "a b"), ("old", "a"), ("new", "a b"))]
    run("compare", *files, "--keywords", write("k.txt", "Siobhan"), "--report", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert "<h1>new/out cannot be told apart from old/out: 0.00% against 50.00%.</h1>" in text
    assert "Siobhan" not in text


def test_light_dark_and_the_keyboard(compared, visit):
    def background(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (visit(compared[0], color_scheme=scheme) for scheme in ("light", "dark"))
    assert background(light) == "rgb(255, 255, 255)" != background(dark)
    reached = []
    for _ in range(30):
        light.keyboard.press("Tab")
        reached.append(light.evaluate("document.activeElement.id"))
        if reached[-1] == "theme":
            light.keyboard.press("Enter")
        if reached[-1] == "next":
            break
    assert [name for name in reached if name] == [
        "theme",
        "search",
        "group",
        "system",
        "filter",
        "sort",
        "previous",
        "next",
    ]
    assert background(light) == background(dark)


def test_users_text_stays_text(run, write, visit, tmp_path):
    column = HOSTILE[0]
    rows = [
        {"id": text, "text": f"{text} a", "speaker": text, column: text, "audio": text} for text in HOSTILE
    ]
    lists = [
        [
            {"text": t, "scores": {"total": -1 - k / 2, "acoustic": -1, "lm": -k}}
            for k, t in enumerate((text, "a"))
        ]
        for text in HOSTILE[::-1]
    ]
    wrong = [
        {"id": row["id"], "text": each[0]["text"], "nbest": each}
        for row, each in zip(rows, lists, strict=True)
    ]
    files = write("r.jsonl", rows), write("<b>a.jsonl", wrong), write("b.jsonl", rows)
    run("compare", *files, "--normalizer", "none", "--by", column, "--report", tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert page.evaluate("window.hacked") is None and not page.locator("img, b, audio").count()
    assert page.locator("script").count() == 3 and "<b>a" in page.text_content("h1")
    assert sorted(ids_shown(page)) == sorted(HOSTILE)
    for part in ("main > section:nth-of-type(3)", "#weights", "#rows"):
        assert any(text in page.text_content(part) for text in HOSTILE[:3])


def test_audio_plays_from_beside_the_report(run, write, visit, clinic, tmp_path):
    shutil.copy(clinic / "audio" / "test-04.opus", write("the clips/a #1?%.opus", b""))
    rows = [{"id": "a", "audio": "the clips/a #1?%.opus", "text": "x", "start": 1.5, "end": 2.5}]
    reference = write("r.jsonl", [*rows, {"id": "b", "audio": "gone.wav", "text": "x"}])
    run("score", reference, write("h.tsv", "a\ty\nb\tx\n"), "--report", tmp_path / "pages" / "r.html")
    moved = tmp_path.rename(tmp_path.with_name(tmp_path.name + " moved"))
    page = visit(moved / "pages" / "r.html")
    assert page.locator("audio").count() == 1
    page.locator("audio").press("Space")
    page.locator("audio").evaluate(
        "a => a.paused && a.currentTime > 2 || new Promise(done => a.onpause = done)"
    )
    assert page.locator("audio").evaluate("a => [a.played.start(0), a.currentTime]") == pytest.approx(
        [1.5, 2.6], abs=0.4
    )


def test_a_long_recording_is_paged_and_a_search_goes_to_its_place(visit, tmp_path):
    said = " ".join(f"w{i}" for i in range(20_000))
    aw.write_report(
        aw.score(said, said.replace("w15000 ", "needle "), normalizer="none"), tmp_path / "r.html"
    )
    page = visit(tmp_path / "r.html")
    assert page.locator("#rows td").count() == 200
    page.fill("#search", "needle")
    assert page.locator("#rows .found.sub").text_content() == "needle"
    page.get_by_text("Later").click()
    assert lines_of(page.locator("#rows article"))["reference"].startswith("w15080 ")


def test_adapt_writes_a_private_report_whose_sliders_rank_again(run, model, manifest, write, visit, tmp_path):
    command = (
        "adapt",
        "--model",
        "m",
        "--text",
        write("n.txt", "Take metformin now. " * 9),
        "-o",
        tmp_path / "clinic",
    )
    command += "--dev", manifest("dev", range(8)), "--test", manifest("test", range(8, 16))
    report = write("clinic.report.html", "someone's own page")
    assert "is not a report" in run(*command).err and report.read_text() == "someone's own page"
    assert "into the recipe" in run(*command, "--report", tmp_path / "clinic" / "r.html").err
    report.unlink()
    assert run(*command).status == run(*command).status == 0 and report.stat().st_mode & 0o077 == 0
    assert {"Confidence", "Recipe", "Weights"} <= set(headings(report))
    page = visit(report)
    assert page.text_content("#sweep-rate") == "WER 0.00% (in use: 0.00%)"
    assert "metformin" in page.locator(".chosen").first.text_content()
    for slider in page.locator("#sliders input").all():
        slider.fill("0")
    assert page.text_content("#sweep-rate") == "WER 33.33% (in use: 0.00%)"
    assert "metformen" in page.locator(".chosen").first.text_content()
    page.locator("#sweep-reset").press("Enter")
    assert page.text_content("#sweep-rate") == "WER 0.00% (in use: 0.00%)"


def test_the_sliders_agree_with_rescoring_at_another_weight(run, write, visit, tmp_path):
    random = np.random.default_rng(1)
    texts = [[" ".join(random.choice(list("abcd"), 4)) for _ in range(5)] for _ in range(40)]
    rows = [
        {"id": f"u{i}", "text": t, "score": -random.random()} for i, each in enumerate(texts) for t in each
    ]
    aw.NgramModel.train([each[0] for each in texts]).save(tmp_path / "lm.ngram")
    truth = write("r.jsonl", [{"id": f"u{i}", "text": each[0]} for i, each in enumerate(texts)])
    command = "rescore", write("n.jsonl", rows), "--lm", tmp_path / "lm.ngram", "--reference", truth, "--json"
    low, high = (
        run(*command, "--weight", f"lm={x}", "--report", tmp_path / f"{x}.html").json["comparison"][
            "systems"
        ][1]["wer"]
        for x in (0.05, 0.8)
    )
    page = visit(tmp_path / "0.05.html")
    page.locator("#sliders input[name=lm]").fill("0.8")
    assert low > high and page.text_content("#sweep-rate") == f"WER {high:.2%} (in use: {low:.2%})"


def test_an_evaluation_has_curves_and_a_browser_for_each_set(model, manifest, visit, tmp_path):
    sets = [manifest("read", range(8)), manifest("calls", range(8, 16))]
    result = aw.evaluate(sets, ["m", "n"], output=tmp_path / "e", noise="white", snr=[10, 0], reverb=0.3)
    aw.write_report(result, tmp_path / "r.html")
    page = visit(tmp_path / "r.html")
    assert page.locator("svg[aria-label^='WER against Signal'] polyline").count() == 4
    page.select_option("#set", label="calls")
    assert ids_shown(page)[0] == "calls8" and page.locator("audio").count() == 8


@pytest.mark.parametrize(
    ("files", "more"),
    [
        (
            {
                "r.rttm": "SPEAKER f 1 0 5 <NA> <NA> a <NA> <NA>",
                "h.rttm": "SPEAKER f 1 1 5 <NA> <NA> b <NA> <NA>",
            },
            (),
        ),
        (
            {"r.stm": "f 1 a 0 2 x y\nf 1 b 2 4 z", "h.stm": "f 1 p 0 2 x\nf 1 q 2 4 z w"},
            ("--metric", "cpwer"),
        ),
        ({"r.stm": "f 1 a 0 2 x y\nf 1 b 2 4 z", "h.ctm": "f 1 0 1 x 0.9\nf 1 2 1 q 0.2"}, ()),
        ({"r.trn": "a { b / c } (uh) d (u1)\n (u2)", "h.trn": "a c e (u1)\nx (u2)"}, ()),
        ({"r.txt": "我想去 Paris 玩", "h.txt": "我想 Paris 玩"}, ("--unit", "char")),
        ({"r.txt": "שלום עולם", "h.txt": "שלום עולם"}, ("--ladder",)),
    ],
)
def test_every_kind_of_score_has_a_report(run, write, visit, tmp_path, files, more):
    reference, hypothesis = (write(*each) for each in files.items())
    for command in (("score", reference, hypothesis), ("compare", reference, hypothesis, reference)):
        if command[0] == "compare" and reference.suffix == ".trn":
            command = (*command[:3], write("g.trn", "a b uh d (u1)\n (u2)"))
        assert run(*command, *more, "--report", tmp_path / "r.html").status == 0
        page = visit(tmp_path / "r.html")
        assert not re.search(r"\b(nan|NaN|None|undefined|inf)\b", page.inner_text("body"))


def test_of_several_systems_the_verdict_places_the_best(tmp_path):
    references, a, b = systems([2] * 12)
    aw.write_report(aw.compare(references, a, b, b, names=["old", "new", "twin"]), tmp_path / "r.html")
    sentence = "new has the lowest WER, 15.00%. It is better than old, but cannot be told apart from twin."
    assert f"<h1>{sentence}</h1>" in (tmp_path / "r.html").read_text()


def test_past_its_size_the_report_keeps_the_worst_utterances(tmp_path, monkeypatch):
    monkeypatch.setattr("afterword.report.browser.MOST_PACKED", 20_000)
    random = np.random.default_rng(0)
    said = [" ".join(f"w{k}" for k in random.integers(9999, size=10)) for _ in range(2000)]
    written = [text + " x" * (i % 10 == 0) for i, text in enumerate(said)]
    aw.write_report(aw.score(said, written, normalizer="none"), tmp_path / "r.html")
    (view,) = packed(tmp_path / "r.html")
    assert view["total"] == 2000 > len(view["ids"]) and sum(view["systems"][0]["errors"]) == 200


def test_a_closed_pipe_does_not_cost_the_report(write, tmp_path):
    command = "score", write("r.txt", "a b"), write("h.txt", "a"), "--report", tmp_path / "r.html"
    with subprocess.Popen([sys.executable, "-m", "afterword", *command], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert "Alignments" in headings(tmp_path / "r.html")


def test_a_report_never_replaces_an_input(run, write):
    page = write("r.html", "a b")
    outcome = run("score", page, write("h.txt", "a"), "--report", page)
    assert outcome.status == 2 and page.read_text() == "a b"


def test_a_score_that_was_pickled_still_has_a_report(write, tmp_path):
    score = pickle.loads(pickle.dumps(aw.score_files(write("r.trn", "a b (u1)"), write("h.trn", "a (u1)"))))
    aw.write_report(score, tmp_path / "r.html")
    assert packed(tmp_path / "r.html")[0]["systems"][0]["edits"] == ["1-"]


def test_the_drawn_distribution_is_the_plain_bootstrap():
    random = np.random.default_rng(0)
    errors, sizes = random.integers(4, size=300), random.integers(1, 9, size=300)
    clusters = numbered("speakers", (np.arange(300) // 2).tolist())
    picks = random.integers(150, size=(20_000, 150))
    plain = clusters.sums(errors)[picks].sum(1) / clusters.sums(sizes)[picks].sum(1)
    quantiles = [
        np.quantile(each, [0.05, 0.5, 0.95]) for each in (resampled_ratios(errors, sizes, clusters), plain)
    ]
    assert quantiles[0] == pytest.approx(quantiles[1], abs=0.003)


@pytest.mark.parametrize("values", [[0, 0], [0.031, 0.29], [-0.007, 0.002], [0, 14], [np.inf, 0.5], []])
def test_an_axis_covers_its_values_with_a_few_ticks(values):
    axis = Axis.over(values, 0, 100, 4)
    assert 2 <= len(axis.ticks()) <= 6 and all(axis.low <= x <= axis.high for x in values if x < np.inf)
