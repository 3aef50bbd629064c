"""Writing mono audio, in the format that a name's extension asks for."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np

from afterword.audio import Samples
from afterword.errors import InputError
from afterword.formats.files import writing

# Each has a container and a codec.
FORMATS = {
    ".wav": ("wav", "pcm_s16le"),
    ".flac": ("flac", "flac"),
    ".opus": ("ogg", "libopus"),
    ".mp3": ("mp3", "libmp3lame"),
}


def check_audio_name(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"has no known format. End the name in one of: {', '.join(FORMATS)}", path)


def write_audio(blocks: Iterable[Samples], rate: int, path: Path) -> float:
    """Return the length in seconds."""
    (kind, codec), length = FORMATS[path.suffix.lower()], 0
    with writing(path) as file, av.open(file, "w", kind, options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream(codec, rate=48_000 if codec == "libopus" else rate, layout="mono")
        assert isinstance(stream, av.AudioStream)
        for block in filter(len, blocks):
            frame = av.AudioFrame.from_ndarray(block.clip(-1, 1).astype(np.float32)[None], "flt", "mono")
            frame.sample_rate, length = rate, length + len(block)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return length / rate
