"""The pages' templates, scripts and styles."""

import base64
import hashlib
import importlib.resources

import jinja2


def assets(*names: str) -> str:
    return "\n".join(
        (importlib.resources.files(__package__) / "assets" / name).read_text("utf-8") for name in names
    )


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["digest"] = lambda text: base64.b64encode(
        hashlib.sha256(text.encode()).digest()
    ).decode()
    return environment
