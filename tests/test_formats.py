import datetime
import gzip
import json
import zipfile
from pathlib import Path

import openpyxl
import pytest

from afterword import AfterwordWarning, Hypothesis, InputError, Phrase, Transcript, Utterance, Word
from afterword.formats.files import writing
from afterword.formats.manifest import open_manifest, read_manifest
from afterword.formats.nbest import read_lists
from afterword.formats.phrase_file import read_phrases
from afterword.formats.sources import Sources
from afterword.formats.transcripts import writer_for
from afterword.recipe import Recipe
from afterword.records import Scores

CLEAN = [("007", 'null, "NA"'), ("b2", "text")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("m.csv", 'id,text\n007,"null, ""NA"""\nb2,text\n'),
        ("m.csv", '\ufeffVisits, May\r\n\r\n ID ;Text;\r\n007;"null, ""NA""";\r\n;;\r\nb2;text;\r\n'),
        ("m.CSV", 'text\tid\rnull, "NA"\t007\rtext\tb2'),
        ("m.csv", '007,"null, ""NA"""\nb2,text\n'),
        ("m.tsv", '007\tnull, "NA"\t\nb2\ttext\t\n'),
        ("m.tsv", 'id\tsentence\n007\t"null, ""NA"""\nb2\ttext\n'),
        ("text", '\ufeff007 null, "NA"\n\ufeffb2 text\n'),
        ("text", '007 null, "NA"\n\nb2 text\n'),
        ("m.jsonl", '{"ID": "007", "Text": "null, \\"NA\\""}\r\n\n{"id": "b2", "text": "text"}'),
        ("m.json", '[{"id": "007", "text": "null, \\"NA\\""},\n {"id": "b2", "text": "text"}]'),
    ],
)
def test_files_as_people_save_them(write, name, content):
    assert [(row.id, row.text) for row in read_manifest(write(name, content), ("text",))] == CLEAN


@pytest.mark.parametrize("columns", [None, ["id", "text"]])
@pytest.mark.parametrize("texts", [["start", "go"], ["", "end", "stop"], ["a", "Ready, set, start"]])
def test_a_transcript_is_not_taken_for_a_header(write, columns, texts):
    path = write("m.tsv", "".join(f"u{i}\t{text}\n" for i, text in enumerate(texts)))
    assert [row.text for row in read_manifest(path, ("text",), columns)] == texts


@pytest.fixture
def workbook(tmp_path):
    def workbook(*sheets, formats=None, edit=(b"", b"")):
        """`formats` are number formats by cell. `edit` replaces some of the XML."""
        book = openpyxl.Workbook()
        for i, rows in enumerate(sheets):
            sheet = book.create_sheet(f"s{i}")
            for row in rows:
                sheet.append(row)
        for cell, form in (formats or {}).items():
            sheet[cell].number_format = form
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "m.xlsx", "w", zipfile.ZIP_DEFLATED) as edited,
        ):
            for name in plain.namelist():
                edited.writestr(name, plain.read(name).replace(*edit))
        return tmp_path / "m.xlsx"

    return workbook


def test_spreadsheets(workbook):
    rows = read_manifest(
        workbook(
            [("Visits",), (), ("Id", "Text", "Speaker"), (*CLEAN[0], 12), (), (*CLEAN[1], None, "a note")]
        )
    )
    assert [(row.id, row.text) for row in rows] == CLEAN and [row.speaker for row in rows] == ["12", None]


@pytest.mark.parametrize("size", [b"A1:B2", b"A1:XFD1048576"])
def test_a_sheet_is_read_as_shown_whatever_size_it_states(workbook, size):
    path = workbook(
        [("id", "text"), (7, CLEAN[0][1]), CLEAN[1]], formats={"A2": "000"}, edit=(b"A1:B3", size)
    )
    assert [(row.id, row.text) for row in read_manifest(path)] == CLEAN


@pytest.mark.parametrize(
    ("cell", "form"), [(datetime.date(2020, 5, 5), "d-mmm"), (0.5, "0%"), ("#NAME?", "General")]
)
def test_words_that_a_spreadsheet_converted_are_refused(workbook, cell, form):
    path = workbook([("id", "text", "phrase"), ("a", cell, cell)], formats={"B2": form, "C2": form})
    for read in (read_manifest, read_phrases):
        with pytest.raises(InputError, match=r"line 2: .* Format the column as text"):
            read(path)


def test_a_table_behind_a_sheet_of_notes_is_pointed_out(workbook):
    with pytest.warns(AfterwordWarning, match="only the sheet 's0' is read. If 's1'"):
        assert read_phrases(workbook([("Notes",)], [("phrase",), ("aspirin",)])) == [Phrase("Notes")]


def test_a_hidden_sheet_is_passed_over(workbook):
    edit = b'sheetId="2" state="visible"', b'sheetId="2" state="hidden"'
    assert read_phrases(workbook([("old",)], [("new",)], edit=edit)) == [Phrase("new")]


def test_small_files_cannot_fill_the_memory(write, workbook, monkeypatch):
    monkeypatch.setattr("afterword.formats.files._ANY_PACKING_BYTES", 1 << 20)
    monkeypatch.setattr("afterword.formats.sheets.MAX_ROWS", 100)
    with pytest.raises(InputError, match="unpacks to over 500 times"):
        read_manifest(write("m.csv.gz", gzip.compress(bytes(1 << 22))))
    with pytest.raises(InputError, match="unpacks to over 500 times"):
        read_manifest(workbook(CLEAN, edit=(b"<sheetData>", b"<sheetData>" + b" " * (1 << 22))))
    with pytest.raises(InputError, match="has over 100 rows"):
        read_manifest(workbook(CLEAN, edit=(b'<row r="2"', b'<row r="999999999"')))


@pytest.mark.parametrize("order", [1, -1])
def test_a_line_break_in_a_tabbed_cell_is_told_from_bare_quotes(write, order):
    table = [("id", "text"), ("a", '"one\n""two"""'), ("b", '"Hi, he said'), ("c", 'and left"')]
    manifest = open_manifest(write("m.tsv", "".join("\t".join(row[::order]) + "\n" for row in table)))
    assert manifest.texts("text") == ['one\n"two"', '"Hi, he said', 'and left"']
    assert [row.line for row in manifest.rows] == [2, 4, 5]


def test_other_cells_tell_a_decimal_comma_from_thousands(write):
    (row,) = read_manifest(write("m.csv", "id;start;end\na;1,125;2,5\n"))
    assert (row.start, row.end) == (1.125, 2.5)
    for column in ("score", "acoustic"):
        (found,) = read_lists(write("n.csv", f"id;{column};text\na;-1,234;x\na;-2,5;y\n"))
        assert found.hypothesis.scores.total == -1.234
        (found,) = read_lists(write("n.csv", f"id;{column};text\na;-12,345;x\na;-13,120;y\n"))
        assert found.hypothesis.scores.total == -12.345
        with pytest.raises(InputError, match=f"line 2: {column} '-1,234' is ambiguous"):
            read_lists(write("n.csv", f"id;{column};text\na;-1,234;x\na;-987;y\n"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "id,text\na,one, two\n", "line 2: has 3 cells for 2 columns"),
        ("m.csv", 'id,text\na,"one\nb,two\n', "line 2: has a stray quote"),
        ("m.csv", "id,words\na,one\n", "line 2: has no 'text'"),
        ("m.csv", "id,text,Text\na,b,c\n", "repeats 'text'"),
        ("m.csv", "id,text,start\na,b,soon\n", "line 2: start must be a number"),
        ("m.csv", "id;text;start\na;b;1,234\n", "ambiguous"),
        ("m.csv", "id,text,start\na,b,1e99\n", "start must be under"),
        ("m.csv", "id,text,start,end\na,b,3,2\n", "not after its start"),
        ("m.tsv", "a\tb\tc\n", "--columns"),
        ("m.txt", "500 mg daily\n20 units\n", "may or may not start with ids"),
        ("m.jsonl", '{"id": "a", "text": "b"}\n{"id": ', "line 2: is not valid JSON"),
        ("m.jsonl", '{"id": "a", "text": ["b"]}', "must be text"),
        ("m.jsonl", '{"text": "b"}', "has no id"),
        ("m.jsonl", '{"id": "a", "text": NaN}', "has no 'text'. Fill it in"),
        ("m.jsonl", "", "has no rows"),
        ("m.csv", "id,text\n".encode("utf-16"), "UTF-8"),
        ("m.csv", "id,text\n".encode("utf-16-le"), "UTF-8"),
        ("m.xlsx", b"PK", "not a readable .xlsx"),
    ],
)
def test_bad_files_name_the_cause(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_manifest(write(name, content), ("text",))


def test_other_tools_column_names(write, tmp_path):
    nemo = write(
        "n.json", [{"audio_filepath": "a.wav", "offset": 2, "duration": 1.5, "text": "x", "pred_text": "y"}]
    )
    row = read_manifest(nemo)[0]
    assert (row.id, row.audio, row.start, row.end, row.text) == ("a_2.00", tmp_path / "a.wav", 2, 3.5, "x")
    assert open_manifest(nemo, hypotheses=True).required("text")[0] == "y"
    clip = write("clips/c.mp3", b"")
    row = read_manifest(write("cv.tsv", 'client_id\tpath\tsentence\nk\tc.mp3\t"Hi, he said\n'))[0]
    assert (row.id, row.audio, row.speaker, row.text) == ("c", clip, "k", '"Hi, he said')
    assert read_manifest(write("metadata.csv", "file_name,transcription\nclips\\c.mp3,hi\n"))[0].audio == clip
    assert read_manifest(write("m.csv", "audio,text\nelsewhere\\d.wav,hi\n"))[0].id == "d"


@pytest.mark.parametrize("cell", ['["a b", "1,000"]', "['a b', '1,000']", "a b; 1,000", "a b, 1,000|"])
def test_lists_in_cells(write, cell):
    assert read_manifest(write("m.tsv", f"id\tphrases\nx\t{cell}\n"))[0].phrases == ("a b", "1,000")


@pytest.mark.parametrize(
    ("name", "content", "weight"),
    [
        ("p.txt", "\ufeffLee, Ann \r\n\r\nNA\r\n", 1),
        ("p.csv", '"Lee, Ann"\nNA\n', 1),
        ("p.csv", "Drugs\nPhrase;Weight\nLee, Ann;\nNA;2,5\n", 2.5),
        ("p.txt", "phrase\tweight\nLee, Ann\t1\nNA\t2.5\n", 2.5),
        ("p.json", '["Lee, Ann", {"phrase": "NA", "weight": 2.5}]', 2.5),
    ],
)
def test_phrase_files(write, name, content, weight):
    assert read_phrases(write(name, content)) == [Phrase("Lee, Ann"), Phrase("NA", weight)]


def test_phrase_files_say_what_they_cannot_use(write):
    with pytest.raises(InputError, match="line 1: has several columns but no header"):
        read_phrases(write("p.txt", "aspirin\t2\n"))
    with pytest.raises(InputError, match="no header"):
        read_phrases(write("p.txt", "aspirin,2\nwarfarin, 1.5\n"))
    table = "Phrase,Sounds like,Carriers\nSiobhan,Shivon; shiv on,call|text\nLee,,\n"
    assert read_phrases(write("p.csv", table)) == [
        Phrase("Siobhan", 1, ("Shivon", "shiv on"), ("call", "text")),
        Phrase("Lee"),
    ]


def test_files_of_one_name_get_different_ids(write, tmp_path):
    files = [write(name, b"") for name in ("a/1.wav", "a/2.WAV", "a/notes.txt", "b/1.wav", "b/1.mp3")]
    ids = [utterance.id for utterance in Sources([tmp_path, files[0]])]
    assert ids == ["a/1.wav", "2", "1.mp3", "b/1.wav"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("[" * 5000, "(recursion|Expecting value)"), ('{"format_version": 4}', "it lacks 'lm'")],
    ids=["deep", "bare"],
)
def test_a_damaged_recipe_names_the_cause(write, content, cause):
    with pytest.raises(InputError, match=rf"recipe.json: is not a recipe, or is damaged \(.*{cause}"):
        Recipe.load(write("recipe.json", content).parent)


def test_a_failed_write_keeps_the_old_file(write, tmp_path):
    path = write("out.txt", "old")
    with pytest.raises(KeyboardInterrupt), writing(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


def test_output_formats(tmp_path):
    words = (Word("a<b", 0.5, 0.9, 0.75), Word("c", 1.0, 1.2, 1.0), Word("d", 3599.9996, 3601.25, 0.5))
    utterance = Utterance("my id", tmp_path / "in" / "x.wav", columns={"Text": "truth", "ward": 7})
    transcripts = [Transcript(utterance, Hypothesis("a<b c d", words, Scores(-1, -1, 0, 3, 0, 0, 0)))]

    def written(name):
        return "".join(writer_for(tmp_path / name, [utterance])(transcripts))

    row = json.loads(written("out/o.jsonl"))
    assert (
        list(row) == ["id", "ward", "audio", "text", "words", "calibrated", "nbest"]
        and row["audio"] == "../in/x.wav"
    )
    assert written("o.txt") == "a<b c d\n"
    assert written("o.ctm").split("\n")[0] == "my_id 1 0.50 0.40 a<b 0.7500"
    assert (
        written("o.srt")
        == "1\n00:00:00,500 --> 00:00:01,200\na<b c\n\n2\n01:00:00,000 --> 01:00:01,250\nd\n\n"
    )
    assert written("o.vtt").startswith("WEBVTT\n\n1\n00:00:00.500 --> 00:00:01.200\na&lt;b c\n")
    with pytest.raises(InputError, match="one recording"):
        writer_for(Path("o.srt"), [utterance, Utterance("y", Path("y.wav"))])
