"""Every format gives the same counts for the same words, and joins by what it has."""

import json

import pytest

from afterword import InputError, compare_files, score_files

SRT = (
    "1\r\n00:00:00,000 --> 00:00:02,000\r\n<i>the cat</i>\r\n\r\n"
    "2\r\n00:00:02,000 --> 00:00:04,000\r\n{\\an8}sat on\r\n42\r\n"
)
VTT = (
    "WEBVTT\n\nNOTE by hand\n\nintro\n00:00.000 --> 00:02.000 line:0\n<v Ann>the <00:01.000>cat\n\n"
    "NOTE x\n\nnext\n00:02.000 --> 00:04.000\n<v Bo>sat&nbsp;on 42\n"
)
STM = ";; a comment\nvisit 1 Bo 2 4 <o,f> sat on 42\nVISIT 1 Ann 0 2 the cat\n"
CTM = "".join(
    f"visit A {0.5 + 0.8 * i:.2f} 0.30 {word} 0.9\n"
    for i, word in enumerate(["the", "cat", "sat", "on", "42"])
)
NLP = "token|speaker|ts|endTs|punctuation|case|tags\nThe|1||||UC|[]\ncat|1|||,|LC|[]\n"
NLP += "sat|2|||||\non|2|||||\n42|2|||.||\n"
SEGMENTS = [{"start": 0, "end": 2, "text": " the cat"}, {"start": 2, "end": 4, "text": " sat on 42"}]
SEGLST = [
    {
        "session_id": "visit",
        "speaker": "A",
        "start_time": s["start"],
        "end_time": s["end"],
        "words": s["text"],
    }
    for s in SEGMENTS
]
ONE_RECORDING = {
    "visit.srt": SRT,
    "visit.vtt": VTT,
    "visit.stm": STM,
    "visit.ctm": CTM,
    "visit.nlp": NLP,
    "visit.wav.json": json.dumps({"text": "the cat sat on 42", "segments": SEGMENTS}, indent=1),
    "visit.json": json.dumps(SEGLST),
    "visit.txt": "the cat\nsat on 42\n",
    "visit.trn": "the cat sat on 42 (visit)\n",
    "visit.csv": "audio,start,end,text\nvisit.wav,0,2,the cat\nvisit.wav,2,4,sat on 42\n",
}


def counts(result):
    return result.substitutions, result.deletions, result.insertions, result.reference_words


@pytest.mark.parametrize("ours", ONE_RECORDING)
@pytest.mark.parametrize("theirs", ONE_RECORDING)
def test_any_format_against_any_other(write, ours, theirs):
    reference, hypothesis = (
        write(f"r/{ours}", ONE_RECORDING[ours]),
        write(f"h/{theirs}", ONE_RECORDING[theirs].replace("cat", "hat")),
    )
    assert counts(score_files(reference, hypothesis)) == (1, 0, 0, 5)


@pytest.mark.parametrize(
    "content",
    [
        SRT,
        VTT,
        STM,
        CTM,
        CTM.replace(".", ","),
        NLP,
        ONE_RECORDING["visit.wav.json"],
        "the cat sat on 42 (visit-01)",
    ],
)
def test_formats_are_known_without_their_extension(write, content):
    assert counts(score_files(write("ref.filt", content), write("hyp", "the cat sat on"))) == (0, 1, 0, 5)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("u_1 a b\nu_2 c\n", "u_2 c\nu_1 a x\n", (1, 0, 0, 3)),
        ("ann a b\nbo c\ncy d\n", "cy d\nann a x\nbo c\n", (1, 0, 0, 4)),
        ("1 a b\n2 c\n3 d\n", "1 a x\n2 c\n3 d\n", (1, 0, 0, 4)),
        ("the cat\n\nsat down\n", "the hat\nso\nsat down\n", (1, 0, 1, 4)),
        ("the\tcat sat\nsat down\n", "the cat\tsat\nsat down\n", (0, 0, 0, 5)),
        ("take it (twice)\n", "take it\n", (0, 1, 0, 3)),
        ("a b (S1-001)\nc (S1-002)\n", "s1-002 c\ns1-001 a\n", (0, 1, 0, 3)),
        ("007\ta b\n010\tc\n", "10\tc\n7\ta\n", (0, 1, 0, 3)),
        ("7\ta b\n07\tc\n", "07.wav\tc\n7.wav\ta\n", (0, 1, 0, 3)),
        ('{"ann": "a b", "bo": "c"}', "bo c\nann a\n", (0, 1, 0, 3)),
    ],
)
def test_ids_are_never_words(write, ours, theirs, expected):
    assert counts(score_files(write("ref", ours), write("hyp", theirs))) == expected


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "message"),
    [
        (
            "txt",
            "spk-a hello\nspk-b there\n",
            "spk-a hello\nspk-b where\n",
            "--columns id,text or --columns text",
        ),
        ("txt", "u_1 a\nu_2 b\n", "a\nb\n", "--hyp-columns"),
        ("txt", "a b\nc d\n", "a b\n", "1 line for 2"),
        ("trn", "a (u1)\nb (U1)\n", "a (u1)\n", "line 2: repeats the id"),
        ("trn", "a (u1)\nb\n", "a (u1)\n", "line 2: does not end in an id"),
        ("trn", "{ a / b (u1)\n", "a (u1)\n", "line 1: has a '{'"),
        ("stm", "r 1 A 0 1 a\n", "q 1 A 0 1 a\n", "references lack: 'q'"),
        ("stm", "r 1 A 2 1 a\n", "", "before its start"),
        ("stm", "r A 0 1 hello\n", "", "the end must be a number"),
        ("ctm", "r 1 0 1 a\n", "r 1 0 1 a b\n", "where a confidence belongs"),
        ("ctm", "r 1 0 1 a\n", "r 1 * * <ALT_BEGIN>\n", "never ended"),
        ("srt", "1\n0:0 --> 1\nhi\n", "", "line 2: has times"),
        ("nlp", "a|b\n", "", "lacks the header"),
        ("rttm", "SPEAKER r 1 0 1\n", "", "too few fields"),
        ("tsv", "u\ta\n", "u\t1\t-1\ta\nu\t1\t-2\tb\n", "at rank 1"),
    ],
)
def test_bad_files_name_the_cause(write, name, ours, theirs, message):
    with pytest.raises(InputError, match=message):
        score_files(write(f"r.{name}", ours), write(f"h.{name}", theirs))


def test_words_go_to_segments_by_their_middles(write):
    reference = write(
        "r.stm",
        "r A x 1 2 a\nr A x 3 4 b\nr A x 4 5 IGNORE_TIME_SEGMENT_IN_SCORING\n"
        "r A x 5 6 { c / d } (uh)\nr B y 0 1 e\n",
    )
    words = [(0.1, "a"), (1.9, "b"), (4.2, "noise"), (9, "d")]
    result = score_files(reference, write("h.ctm", "".join(f"R a {at} 0.4 {word}\n" for at, word in words)))
    assert (
        counts(result) == (0, 1, 0, 5) and result.utterances == 4 and "lacks 1 recording" in result.notes[0]
    )


def test_folders_are_joined_by_file_name(write, tmp_path):
    for name, content in {
        "r/a.txt": "one two\nthree",
        "r/deep/b.txt": "four",
        "r/c.txt": "five",
        "r/README.txt": "x",
    }.items():
        write(name, content)
    write("h/a.wav.srt", "1\n00:00:00,000 --> 00:00:01,000\none too three\n")
    write("h/a.txt", "one too\nthree\n")
    write("h/b.json", '{"text": "four"}')
    result = score_files(tmp_path / "r", tmp_path / "h")
    assert counts(result) == (1, 1, 0, 5) and "'c'" in result.notes[0]
    write("h/a.txt", "other words")
    with pytest.raises(InputError, match="second transcript"):
        score_files(tmp_path / "r", tmp_path / "h")


def test_an_error_belongs_to_its_reference_words_speaker(write):
    reference = write("r.stm", "r 1 Ann 0 1 It's $5 million.\nr 1 Bo 1 2 Um, no way.\nr 1 Ann 2 3 Yes.\n")
    hypothesis = write("r.txt", "it is nine million dollars no sir really")
    groups = score_files(reference, hypothesis, language="en", by="speaker").groups["speaker"]
    assert {name: (each.errors, each.reference_words) for name, each in groups.items()} == {
        "Ann": (2, 6),
        "Bo": (1, 2),
    }


def test_systems_cut_differently_are_compared_on_whole_recordings(write):
    result = compare_files(
        write("r.stm", STM),
        write("a.ctm", CTM.replace("cat", "hat")),
        write("b.srt", SRT.replace(":02,", ":03,")),
    )
    assert [(each.errors, each.utterances) for each in result.systems] == [(1, 1), (0, 1)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("h.tsv", "u\t2\t-3\ta b\nu\t1\t-2.5\ta x\nv\t1\t-1\tx\n"),
        ("h.csv", "id,score,text\nu,-3,a b\nv,-1,x\nu,-2.5,a x\n"),
        (
            "h.jsonl",
            [
                {"id": "u", "text": "a x", "nbest": [{"text": "a x"}, {"text": "a b"}]},
                {"id": "v", "text": "x"},
            ],
        ),
    ],
)
def test_the_oracle_of_nbest_lists(write, name, content):
    result = score_files(write("r.tsv", "u\ta b\nv\tc\n"), write(name, content))
    assert (result.errors, result.oracle.errors, result.oracle.depth) == (2, 1, 2)


def test_timing_and_confidence_follow_words_through_the_normalizer(write):
    reference = write(
        "r.ctm", "r 1 0.0 0.5 five\nr 1 0.5 0.5 dollars\nr 1 1.0 0.5 um\nr 1 2.0 1.0 each\nr 1 3 1 no\n"
    )
    hypothesis = write("h.ctm", "r 1 0.1 1.0 $5 0.8\nr 1 2.3 0.7 each 0.8\nr 1 3 1 so 0.2\n")
    result = score_files(reference, hypothesis, language="en")
    timing = result.timing
    assert (timing.words, timing.start_error, timing.end_error) == (
        3,
        pytest.approx(0.2),
        pytest.approx(0.05),
    )
    assert timing.within_tolerance == 0.75
    assert result.confidence.nce == pytest.approx(1 - 0.321928 / 0.811278, abs=1e-5)  # in bits


def test_recall_by_entity_type(run, write):
    reference = write(
        "r.nlp", "token|speaker|tags\n$5|1|['0:MONEY']\nmillion|1|['0:MONEY']\nin|1|[]\n2020|1|['1:YEAR']\n"
    )
    found = score_files(
        reference, write("h.txt", "five billion dollars in twenty twenty"), language="en"
    ).entities
    assert found == {"MONEY": (0, 0, 1), "YEAR": (1, 1, 1)}
    rows = [
        {"id": "u", "text": "Ann takes aspirin and warfarin", "entities": [{"text": "Ann", "type": "name"}]}
    ]
    files = write("r.jsonl", rows), write("h.tsv", "u\tann takes aspirin and war faring")
    keywords = write("k.csv", "phrase,type\naspirin,drug\nwarfarin,drug\n")
    found = run("score", *files, "--keywords", keywords, "--json").json["entities"]
    assert {kind: each["recall"] for kind, each in found.items()} == {"drug": 0.5, "name": 1}


@pytest.mark.parametrize(
    "cues",
    [
        ["Ann Lee: the cat", "Bo: sat down"],
        ["[SPEAKER_00]: the cat", "sat down"],
        ["<u>the</u> cat", "the cat", "the <u>cat</u>", "<u>sat</u> down", "sat <u>down</u>"],
        [" \nthe<00:00:00.500><c> cat</c>", "the cat\n ", "the cat\nsat<00:00:02.500><c> down</c>"],
    ],
)
def test_subtitles_as_tools_write_them(write, cues):
    content = "WEBVTT\n\n" + "".join(
        f"00:0{i}.000 --> 00:0{i + 1}.000\n{cue}\n\n" for i, cue in enumerate(cues)
    )
    assert counts(score_files(write("r.txt", "the cat sat down"), write("h.vtt", content))) == (0, 0, 0, 4)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (("r.txt", "Q3 revenue rose\n"), ("h.json", '{"text": "q3 revenue fell"}')),
        (("r.txt", "LJ1-01|one, two\nLJ1-02|three\n"), ("h.txt", "LJ1-02 free\nLJ1-01 one two\n")),
        (
            ("r.csv", "utt,reference\nu,a b c\n"),
            ("h.jsonl", [{"key": "u", "text": "a b c", "prediction": "a b x"}]),
        ),
        (("r.tsv", "path\tsentence\nclips/u.mp3\ta b c\n"), ("h.tsv", "u.mp3\ta b x\n")),
        (("r.csv", "text\na b\n\nc\n"), ("h.txt", "a b\n\nx\n")),
        (
            ("r.srt", "[00:00.000 --> 00:01.000]  a b c\n"),
            ("h.tsv", "start\tend\ttext\n0\t5\ta\n5\t9\tb x\n"),
        ),
    ],
)
def test_other_tools_files(write, ours, theirs):
    assert counts(score_files(write(*ours), write(*theirs))) == (1, 0, 0, 3)


def test_a_uem_keeps_a_segment_with_all_its_words(write):
    reference = write("r.stm", "r 1 A 0 6 a b\nr 1 A 6 9 c\nq 1 A 0 1 d\n")
    hypothesis = write("h.ctm", "r 1 1 1 a\nr 1 5 1 b\nr 1 7 1 c\nr 1 20 1 x\nq 1 0 1 y\n")
    result = score_files(reference, hypothesis, uem=write("u.uem", "r 1 0 5\n"))
    assert counts(result) == (0, 0, 0, 2) and "UEM lacks 1 recording" in result.notes[0]


def test_whole_recordings_on_request(write):
    files = write("r.txt", "a b\nc\n"), write("h.txt", "a b c\n")
    assert counts(score_files(*files, whole_recordings=True)) == (0, 0, 0, 3)


def test_an_infinite_score_ranks_a_row_last(write):
    lists = write("lists.csv", "id,score,text\nu,-inf,a dog\nu,-2,a cat\nu,-3.4e38,a cow\n")
    assert score_files(write("truth.csv", "id,text\nu,a cat\n"), lists).wer == 0


def test_a_sentence_with_numbers_is_not_stm(run, write):
    said = write("r.txt", "It is about 10, 15, maybe twenty minutes\n")
    assert run("score", said, said, "--json").json["reference_words"] == 8
