"""The model hub's client."""

import contextlib
from pathlib import Path
from typing import Any

_LONGEST_WAIT = 86_400  # seconds


def hub() -> Any:
    """Import `huggingface_hub`. A timeout of years, set to mean "never", would overflow in its client."""
    import huggingface_hub
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    return huggingface_hub


def hub_file(repository: str, name: str) -> Path:
    """Return a file from the cache, and ask the hub only for one that is not there."""
    if isinstance(cached := hub().try_to_load_from_cache(repository, name), str):
        return Path(cached)
    with contextlib.suppress(Exception):  # transformers tries this first too: a mirror may serve files only
        hub().resolve_revision(repository)
    return Path(hub().hf_hub_download(repository, name))
