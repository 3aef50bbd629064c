"""Streamed manifests, resuming after a kill, and clusters."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import write_audio
from tiny_models import build_ctc

import afterword as aw
from afterword.batch import shards
from afterword.batch.outcomes import Outcome, packed, unpacked
from afterword.batch.store import Store, Stored
from afterword.errors import warn
from afterword.formats.files import read_text as read
from afterword.formats.manifest import read_manifest
from afterword.formats.sources import Sources
from afterword.records import Utterance

# Dask's status pages do not follow `host`.
LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "scheduler_kwargs": {"dashboard": False}}
LOOPBACK |= dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")


class Stop(Exception):
    pass


def stop_at(count):
    seen = []

    def on_transcript(transcript):
        seen.append(transcript)
        if len(seen) == count:
            raise Stop

    return on_transcript


def interrupted(source, output, after=20, **settings):
    with pytest.raises(Stop):
        aw.transcribe_files(source, output, on_transcript=stop_at(after), **{"model": "m"} | settings)


def table(rows, delimiter):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("afterword.formats.files._BLOCK_BYTES", 2000)
    monkeypatch.setattr("afterword.formats.manifest._ROWS_AT_ONCE", 37)


@pytest.mark.parametrize("name", ["m.jsonl", "m.json", "m.csv", "m.tsv"])
def test_a_streamed_manifest_equals_one_that_is_read_whole(write, small_blocks, name):
    text = 'two\nlines, "quoted"' if name != "m.tsv" else "plain"
    rows = [
        {"id": f"u{i}" * (i % 3 == 0), "audio": f"{i % 7}/{i % 200}.wav", "text": text} for i in range(300)
    ]
    content = {
        "m.jsonl": rows,
        "m.json": json.dumps(rows, indent=1),
        "m.csv": "\ufeffA title\r\n\r\n" + table(rows, ";"),
        "m.tsv": table(rows, "\t"),
    }
    path = write(name, content[name])
    streamed = Sources(path)
    assert list(streamed) == list(streamed) == read_manifest(path) and len(streamed) == 300
    assert {"u0", "0/14.wav", "4/14.wav", "100"} <= {each.id for each in streamed}


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('{"id": "u5", "audio": "x.wav"}', "line 301: repeats the id 'u5' of line 6"),
        ('{"id": "x"}', "line 301: has no 'audio'"),
        ('{"id": ', "line 301: is not valid JSON"),
    ],
)
def test_a_fault_on_the_last_line_is_found_before_any_work(run, write, small_blocks, model, last, message):
    lines = [json.dumps({"id": f"u{i}", "audio": "a.wav"}) for i in range(300)]
    outcome = run("transcribe", write("m.jsonl", "\n".join([*lines, last])), "--model", "m")
    assert outcome.status == 2 and message in outcome.err and not model.heard


def test_many_short_manifests_are_not_all_held(write, monkeypatch):
    monkeypatch.setattr("afterword.formats.sources._MOST_HELD", 3)
    paths = [write(f"{n}.jsonl", [{"audio": f"{folder}/{n}.wav"} for folder in "ab"]) for n in "xy"]
    sources = Sources(paths)
    assert [each.id for each in sources] == ["a/x.wav", "b/x.wav", "a/y.wav", "b/y.wav"]
    write("y.jsonl", [{"audio": "other.wav"}])
    with pytest.raises(aw.InputError, match="changed while"):
        list(sources)


def test_odd_names_cost_only_themselves(run, model, manifest, write, tmp_path):
    odd, output = write("odd.jsonl", [{"id": "x", "audio": "a\0.wav"}]), tmp_path / ("音" * 81 + ".txt")
    assert run("transcribe", manifest("a", [1]), odd, "--model", "m", "-o", output).status == 1
    assert output.read_text() == "a1\ttake metformen bravo\n"


def test_a_manifest_that_changes_under_a_run_stops_it(write, small_blocks):
    rows = [{"audio": f"{i}.wav"} for i in range(300)]
    sources = Sources(write("m.jsonl", rows))
    write("m.jsonl", rows[1:])
    with pytest.raises(aw.InputError, match="changed while it was being read"):
        list(sources)


def test_memory_does_not_follow_a_manifest_s_length(write, small_blocks):
    peaks = []
    for size in (1000, 1000, 4000):
        path = write("m.jsonl", [{"audio": f"{i}.wav", "text": "word " * 40} for i in range(size)])
        tracemalloc.start()
        assert sum(1 for _ in Sources(path)) == size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 3000 * 80


@pytest.mark.parametrize("seed", range(20))
def test_whatever_shards_are_finished_the_rest_are_cut_as_before(seed):
    random = np.random.default_rng(seed)
    utterances = [
        Utterance(str(i), columns={"duration": x}) for i, x in enumerate(random.exponential(15, 500))
    ]

    def cut(known):
        found = shards.shards_of(utterances, lambda each: (b"", known.get(each.id)))
        return [[each.id for each in shard.utterances] for shard in found if not shard.results]

    whole = cut({})
    done = [shard for shard in whole if random.random() < 0.5]
    known = {name: Stored(b"", random.random() < 0.1) for shard in done for name in shard}
    again = cut(known)
    assert [shard for shard in again if shard[0] not in known] == [s for s in whole if s not in done]
    retried = [name for shard in again if shard[0] in known for name in shard]
    assert retried == [name for name, stored in known.items() if stored.failed]


def test_a_stored_transcript_comes_back_whole(model, manifest):
    recognizer = aw.Recognizer.load("m", lm=aw.NgramModel.train(["take metformin"]))
    (found,) = recognizer.transcribe(manifest("a", [1]), nbest=3, lattices=True)
    back = unpacked(packed(Outcome(found, 1.5, 0.1, "paper", ["careful"])), found.utterance)
    assert back.transcript.hypothesis == found.hypothesis and len(found.nbest) > 1
    assert back.transcript.lattice.nbest(5) == found.lattice.nbest(5)
    assert back[1:] == (1.5, 0.1, "paper", ["careful"])


@pytest.mark.parametrize("name", ["out.jsonl", "out.ctm", "out.txt.gz"])
def test_a_resumed_run_loses_and_repeats_nothing(run, model, manifest, tmp_path, name):
    source, output, lattices = manifest("a", range(50)), tmp_path / name, tmp_path / "out.slf"
    aw.transcribe_files(source, output, model="m", lattices=lattices)
    expected, before, heard = (read(output), read(lattices)), set(tmp_path.iterdir()), sorted(model.heard)
    model.heard.clear()
    interrupted(source, output, lattices=lattices)
    assert (read(output), read(lattices)) == expected  # the earlier outputs stand until the new are whole
    assert (tmp_path / f"{name}.unfinished").stat().st_mode & 0o077 == 0
    outcome = run("transcribe", source, "--model", "m", "-o", output, "--lattices", lattices)
    assert outcome.status == 0 and "Reused 32 of 50 transcripts" in outcome.err
    assert (read(output), read(lattices)) == expected and set(tmp_path.iterdir()) == before
    assert sorted(model.heard) == heard


def test_results_can_be_read_as_they_come(model, manifest, tmp_path):
    draft, lengths = tmp_path / "o.txt.unfinished" / "o.txt", []
    aw.transcribe_files(
        manifest("a", range(40)),
        tmp_path / "o.txt",
        model="m",
        on_transcript=lambda _: lengths.append((draft.read_text().count("\n"), len(model.heard))),
    )
    assert lengths[:17] == [*((i, 16) for i in range(16)), (16, 32)]


@pytest.mark.parametrize(
    "change",
    [
        {"model": "other"},
        {"beam": 3},
        {"nbest": 2},
        {"language": "de"},
        {"keep_faint": True},
        {"phrases": ["take"]},
        {"phrases": {"metformin": 2}},
        {"carriers": ["take"]},
        {"vocabulary": ["take"]},
        {"weights": aw.Weights(lm=0.3)},
        "lm",
        "phrase file",
        "version",
    ],
    ids=str,
)
def test_changed_settings_never_reuse_stale_results(model, manifest, write, tmp_path, monkeypatch, change):
    def rewritten(path, write_it):  # under the same name, with the same time
        before = path.stat()
        write_it()
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    source, output, lm = manifest("a", range(17)), tmp_path / "o.jsonl", tmp_path / "lm.ngram"
    aw.NgramModel.train(["take metformin"]).save(lm)
    settings = {"model": "m", "lm": lm, "phrases": write("p.txt", "metformin")}
    interrupted(source, output, 1, **settings)
    if change == "lm":
        rewritten(lm, lambda: aw.NgramModel.train(["take metformen"]).save(lm))
    elif change == "phrase file":
        rewritten(settings["phrases"], lambda: write("p.txt", "metformen"))
    elif change == "version":
        monkeypatch.setattr("afterword.batch.keys.__version__", "99")
    else:
        settings |= change
    assert aw.transcribe_files(source, output, **settings).reused == 0


def test_only_what_changed_in_a_manifest_is_heard_again(model, manifest, write, tmp_path):
    source, output = manifest("a", range(40)), tmp_path / "o.jsonl"
    interrupted(source, output, 40)
    rows = list(map(json.loads, source.read_text().splitlines()))
    rows[3] |= {"speaker": "corrected", "text": "corrected"}
    rows[4]["phrases"], rows[5]["end"] = ["metformin"], 0.05
    before = (tmp_path / "a6.wav").stat()
    write_audio(tmp_path / "a6.wav", np.cos(np.arange(1606)) / 2)
    os.utime(tmp_path / "a6.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    model.heard.clear()
    assert aw.transcribe_files(write(source.name, rows[::-1]), output, model="m").reused == 37
    assert sorted(model.heard) == [800, 1604, 1606]
    assert json.loads(output.read_text().splitlines()[-4])["speaker"] == "corrected"


def test_a_rerun_tries_only_the_unreadable_and_repeats_warnings(run, model, manifest, tmp_path, monkeypatch):
    source, output = manifest("a", range(20)), tmp_path / "o.txt"
    audio, log_probs = (tmp_path / "a7.wav").read_bytes(), model.log_probs
    (tmp_path / "a7.wav").write_bytes(b"oops")
    monkeypatch.setattr(model, "log_probs", lambda clips: warn("'a3' hums") or log_probs(clips))
    first = run("transcribe", source, "--model", "m", "-o", output)
    assert first.status == 1 and "A rerun tries only those" in first.err
    (tmp_path / "a7.wav").write_bytes(audio)
    monkeypatch.setattr(model, "log_probs", log_probs)
    model.heard.clear()
    second = run("transcribe", source, "--model", "m", "-o", output)
    assert second.status == 0 and model.heard == [1607] and "'a3' hums" in second.err
    assert [line.split()[0] for line in output.read_text().splitlines()] == [f"a{i}" for i in range(20)]


def test_the_folder_of_unfinished_work_is_guarded(run, model, manifest, write, tmp_path):
    command = "transcribe", manifest("a", range(3)), "--model", "m", "-o"
    theirs = write("x.txt.unfinished/notes", "mine")
    assert "not Afterword's" in run(*command, tmp_path / "x.txt").err and theirs.read_text() == "mine"
    store = Store(tmp_path / "y.txt.unfinished")
    assert "in use by another run" in run(*command, tmp_path / "y.txt").err
    store.close()
    write("y.txt.unfinished/finished.sqlite", "damaged" * 100)
    assert "Delete it to start again" in run(*command, tmp_path / "y.txt").err


@pytest.mark.parametrize(
    ("scheduler", "message"), [("nonsense", "is no scheduler"), ("gone.json", "does not exist")]
)
def test_a_bad_scheduler_is_one_message(run, model, manifest, scheduler, message):
    outcome = run("transcribe", manifest("a", [1]), "--model", "m", "--scheduler", scheduler)
    assert outcome.status == 2 and message in outcome.err


def test_a_file_that_kills_workers_is_found_by_a_rerun(model, manifest, tmp_path, monkeypatch):
    distributed, log_probs = pytest.importorskip("distributed"), model.log_probs

    def deadly(clips):
        if len(clips[0]) == 1620:
            raise distributed.KilledWorker("shard", SimpleNamespace(address="here"), 3)
        return log_probs(clips)

    monkeypatch.setattr(model, "log_probs", deadly)
    monkeypatch.setattr("afterword.batch.cluster._loaded", {})
    source, settings = manifest("a", range(40)), {"model": "m", "on_transcript": lambda _: None}
    with distributed.LocalCluster(
        n_workers=1, processes=False, local_directory=str(tmp_path), **LOOPBACK
    ) as cluster:
        runs = [
            aw.transcribe_files(source, tmp_path / "o.txt", scheduler=cluster, **settings) for _ in range(2)
        ]
    assert [(each.failed, each.reused) for each in runs] == [(16, 0), (1, 24)]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, clinic):
    """A tiny model that pads its batches, so its scores show which utterances shared one."""
    folder = tmp_path_factory.mktemp("large")
    model, files = build_ctc(folder / "model", "parakeet"), sorted((clinic / "audio").iterdir())
    rows = [
        {"audio": str(files[i % 40]), "id": f"u{i}", "end": 1 + i % 13 / 20, "text": "a"} for i in range(100)
    ]
    (folder / "m.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    aw.transcribe_files(folder / "m.jsonl", folder / "whole.jsonl", model=model, keep_faint=True)
    expected = (folder / "whole.jsonl").read_text()
    assert len({json.loads(line)["text"] for line in expected.splitlines()}) > 20
    return folder, model, expected


def test_new_weights_in_a_model_s_folder_are_a_changed_setting(undisturbed, tmp_path):
    source, model = undisturbed[0] / "m.jsonl", build_ctc(tmp_path / "model", "parakeet")
    interrupted(source, tmp_path / "o.jsonl", 1, model=model)
    build_ctc(tmp_path / "model", "hubert")
    with pytest.raises(Stop):
        aw.transcribe_files(source, tmp_path / "o.jsonl", model=model, on_transcript=stop_at(1))
    store = Store(tmp_path / "o.jsonl.unfinished")
    assert store._database.execute("SELECT count(*) FROM outcomes").fetchone() == (32,)
    store.close()


KILLED = """
import os, signal, sys, afterword
die = lambda transcript: transcript.id == sys.argv[2] and os.kill(os.getpid(), signal.SIGKILL)
afterword.transcribe_files("m.jsonl", "resumed.jsonl", model=sys.argv[1], keep_faint=True, on_transcript=die)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="no SIGKILL")
@pytest.mark.parametrize(("victim", "kept"), [("u40", 48), ("u98", 100)])
@pytest.mark.slow
def test_a_run_killed_with_sigkill_resumes_to_the_same_bytes(undisturbed, run, victim, kept):
    folder, model, expected = undisturbed
    (output := folder / "resumed.jsonl").unlink(missing_ok=True)
    before, killed = (
        set(folder.iterdir()),
        subprocess.run([sys.executable, "-c", KILLED, model, victim], cwd=folder),
    )
    assert killed.returncode == -signal.SIGKILL
    assert not output.exists()
    outcome = run("transcribe", folder / "m.jsonl", "--model", model, "--keep-faint", "-o", output)
    assert f"Reused {kept} of 100" in outcome.err
    assert output.read_text() == expected and set(folder.iterdir()) == before | {output}


def words_of(text):
    return [(row["id"], row["text"]) for row in map(json.loads, text.splitlines())]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="no SIGKILL")
@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_gives_the_same_transcripts(undisturbed, run, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    folder, model, expected = undisturbed
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, silence_logs=False, local_directory=str(tmp_path), **LOOPBACK
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids, lost = client.run(os.getpid), []

        def kill_a_busy_worker(_):
            if not lost:
                lost.append(next(worker for worker, tasks in client.processing().items() if tasks))
                os.kill(pids[lost[0]], signal.SIGKILL)

        monkeypatch.chdir(folder)  # the workers are elsewhere
        settings = {"model": "model", "keep_faint": True, "scheduler": cluster.scheduler_address}
        aw.transcribe_files("m.jsonl", "spread.jsonl", on_transcript=kill_a_busy_worker, **settings)
        assert lost and words_of(Path("spread.jsonl").read_text()) == words_of(expected)

        command = "evaluate", "m.jsonl", "--model", "model", "--keep-faint", "-o", tmp_path / "e", "--json"
        spread = run(*command, "--scheduler", cluster.scheduler_address).json
        assert words_of((tmp_path / "e/model/clean/m.jsonl").read_text()) == words_of(expected)
        assert (spread["transcribed"], run(*command).json["reused"]) == (100, 100)
        loads = [
            sum("Afterword loads" in line for _, line in log) for log in client.get_worker_logs().values()
        ]
        assert max(loads) == 1

        monkeypatch.setattr("afterword.batch.keys.__version__", "99")
        outcome = run("transcribe", "m.jsonl", "--model", model, "--scheduler", cluster.scheduler_address)
        assert outcome.status == 2 and "a worker has another Afterword" in outcome.err
