import numpy as np
import pytest
from helpers import write_audio

from afterword import AfterwordWarning, InputError
from afterword.audio import reading
from afterword.audio.reading import read_blocks
from afterword.audio.windows import windows


def read(path, *span):
    return np.concatenate(list(read_blocks(path, 16000, *span)))


def tone(rate, seconds=2):
    return 0.4 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout", "channels"),
    [
        ("a.wav", "pcm_s16le", 8000, "mono", 1),
        ("a b.wav", "pcm_s24le", 48000, "5.1", 6),
        ("a.flac", "flac", 44100, "stereo", 2),
        ("a.m4a", "aac", 44100, "stereo", 2),
        ("a.mp3", "libmp3lame", 22050, "mono", 1),
        ("a.webm", "libopus", 48000, "stereo", 2),
        ("a.au", "pcm_mulaw", 8000, "mono", 1),
    ],
)
def test_any_container_rate_and_channel_count(tmp_path, name, codec, rate, layout, channels):
    source = np.zeros((channels, 2 * rate))
    source[-1] = tone(rate)
    samples = read(write_audio(tmp_path / name, source, rate, codec, layout))
    assert len(samples) == pytest.approx(32000, abs=800)
    assert np.abs(np.fft.rfft(samples[8000:24000])).argmax() == 440
    assert samples[8000:24000].std() == pytest.approx(0.4 / 2**0.5 / channels, rel=0.1)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.opus", "libopus"),
        ("a.mp3", "libmp3lame"),
        ("a.m4a", "aac"),
    ],
)
def test_a_segment_is_that_part_of_the_whole(tmp_path, name, codec):
    time = np.arange(48000 * 20) / 48000
    path = write_audio(tmp_path / name, 0.4 * np.sin(2 * np.pi * (50 + 10 * time) * time), 48000, codec)
    whole = read(path)
    for start, end in [(0.5, 2), (11.25, 13), (18, None)]:
        expected = whole[round(start * 16000) : end and end * 16000]
        assert read(path, start, end)[: len(expected) - 50] == pytest.approx(expected[:-50], abs=0.05)
    with pytest.raises(InputError, match="ends before the start time"):
        read(path, 60)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp3", "libmp3lame"), ("a.aac", "aac"), ("a.webm", "libopus")]
)
def test_far_segments_share_a_file_and_do_not_affect_each_other(tmp_path, monkeypatch, name, codec):
    path = write_audio(tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 16000 * 5), codec=codec)
    alone = read(path, 2, 3)
    monkeypatch.setattr(reading, "_FAR_SECONDS", 1)
    monkeypatch.setattr(reading, "_kept", [])
    read(path, 4)
    assert np.array_equal(read(path, 2, 3), alone) and len(reading._kept) == 1
    with pytest.raises(InputError, match="ends before the start time"):
        read(path, 9e14)


def test_an_mp3_shorter_than_its_header_says(tmp_path, write):
    whole = write_audio(tmp_path / "a.mp3", tone(16000, 4), codec="libmp3lame").read_bytes()
    with pytest.warns(AfterwordWarning, match="cut short"):
        assert len(read(write("cut.mp3", whole[: len(whole) // 2]))) == pytest.approx(32000, rel=0.1)


def test_an_absurd_sample_rate(tmp_path):
    with pytest.raises(InputError, match="sample rate of 1 Hz"):
        read(write_audio(tmp_path / "a.wav", np.zeros(100), 1))


@pytest.mark.parametrize(("content", "message"), [(b"", "is empty"), (b"hello" * 99, "cannot be read")])
def test_files_that_are_not_audio(write, content, message):
    with pytest.raises(InputError, match=f"x.wav: {message}"):
        read(write("x.wav", content))


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    path = write_audio(tmp_path / "a.wav", [tone(16000), -tone(16000)], layout="stereo")
    assert read(path).std() == pytest.approx(tone(16000).std(), rel=0.01)


def test_a_hole_is_reported_and_keeps_later_times_right(tmp_path, write):
    whole = write_audio(tmp_path / "a.opus", tone(48000, 10), 48000, "libopus").read_bytes()
    middle = len(whole) // 2
    with pytest.warns(AfterwordWarning, match="has no audio from"):
        samples = read(write("hole.opus", whole[:middle] + bytes(300) + whole[middle + 300 :]))
    assert len(samples) == pytest.approx(160_000, abs=400)


def test_an_impossible_name(tmp_path):
    with pytest.raises(InputError, match="xxx"):
        read(tmp_path / ("x" * 300))


@pytest.mark.parametrize(("name", "codec"), [("a.flac", "flac"), ("a.wav", "pcm_s16le")])
def test_a_file_cut_short_is_read_and_reported(tmp_path, write, name, codec):
    whole = write_audio(tmp_path / name, tone(16000, 20), codec=codec).read_bytes()
    with pytest.warns(AfterwordWarning, match="damaged or cut short"):
        assert len(read(write("cut" + name, whole[: len(whole) * 3 // 4 + 7]))) > 16000 * 12


def test_samples_that_are_not_numbers(tmp_path):
    with pytest.raises(InputError, match="not numbers"):
        read(write_audio(tmp_path / "a.wav", np.full(800, np.nan), codec="pcm_f32le"))


@pytest.mark.parametrize("size", [1, 40, 41, 100, 1000])
def test_windows_tile_the_stream(size):
    samples = np.arange(size, dtype=np.float32)
    pieces = list(windows(np.array_split(samples, 7), 30, 6))
    assert [final for _, final in pieces] == [False] * (len(pieces) - 1) + [True]
    assert max(len(piece) for piece, _ in pieces) <= 40
    assert np.array_equal(
        np.concatenate([piece if final else piece[:-6] for piece, final in pieces]), samples
    )
