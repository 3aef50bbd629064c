import hashlib
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from afterword.cli.main import main
from afterword.formats.files import writing

ROOT = Path(__file__).parent.parent


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("slow") and not config.getoption("--slow"):
            item.add_marker(pytest.mark.skip("slow; make test-all runs it"))


def pytest_configure():
    if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86_400:  # as in downloads.py, for direct downloads
        os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"
    if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has a core
        os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the repository."""
    folder = Path(os.environ.get("AFTERWORD_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data; set AFTERWORD_DATA")
    return folder


@pytest.fixture(scope="session")
def clinic():
    return ROOT / "examples" / "clinic"


class Outcome:
    def __init__(self, status, out, err):
        self.status, self.out, self.err = status, out, err

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(row, default=str) + "\n" for row in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def all_is_speech(monkeypatch):
    """For made-up audio, in which the real detector hears nobody."""

    class Detector:
        def audio_forward(self, samples):
            return np.ones(-(-len(samples) // 512), np.float32)

    monkeypatch.setattr("afterword.models.vad._detector", Detector)


@pytest.fixture
def heard_once(monkeypatch, tmp_path_factory):
    """Share the real encoders' output between tests and workers. These two hear each clip by itself."""
    from afterword.models.ctc import CTCModel
    from afterword.models.whisper import WhisperModel

    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder

    def remembering(encode, name):
        def heard(model, clip):
            path = (
                folder / f"{hashlib.sha256(f'{name}{model.dtype}'.encode() + clip.tobytes()).hexdigest()}.npy"
            )
            if not path.exists():
                with writing(path) as file:
                    np.save(file, encode(model, [clip])[0])
            return np.load(path)

        return lambda model, clips: (
            [heard(model, each) for each in clips] if model.name == name else encode(model, clips)
        )

    monkeypatch.setattr(CTCModel, "log_probs", remembering(CTCModel.log_probs, "facebook/wav2vec2-base-960h"))
    monkeypatch.setattr(WhisperModel, "frames_of", remembering(WhisperModel.frames_of, "openai/whisper-tiny"))


@pytest.fixture
def part_of(clinic, write):
    """Some rows of one of the example's manifests."""

    def part_of(name, rows):
        listed = map(json.loads, (clinic / name).read_text().splitlines()[rows])
        return write(name, [row | {"audio": clinic / row["audio"]} for row in listed])

    return part_of


@pytest.fixture
def model(monkeypatch, all_is_speech):
    from scripted_ctc import ScriptedModel

    model = ScriptedModel()
    monkeypatch.setattr("afterword.models.families.load_model", lambda *_: model)
    monkeypatch.setattr("afterword.batch.keys.revision", lambda name: name)
    monkeypatch.setattr("afterword.report.record.revision", lambda name, cached: name)
    return model


@pytest.fixture
def manifest(tmp_path, write):
    from helpers import write_audio
    from scripted_ctc import ENDINGS

    def manifest(name, clips, speaker=lambda i: f"s{i}", drug="metformin"):
        rows = []
        for i in clips:
            audio = write_audio(tmp_path / f"{name}{i}.wav", np.sin(np.arange(1600 + i)) / 2)
            rows.append(
                {"audio": audio.name, "text": f"Take {drug} {ENDINGS[i % 16]}.", "speaker": speaker(i)}
            )
        return write(f"{name}.jsonl", rows)

    return manifest


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)
