"""The page as one file. The live page, the saved page and a notebook's cell differ only in the data that they hold."""

import base64
import hashlib
import html
import json
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from heedful.explore.packing import Budget, Packing
from heedful.explore.views import Views

if TYPE_CHECKING:
    from heedful.explore.tracing import Trace

GENERATED_TOKENS = 8
SAVED = Budget(5_000_000, work=1e12)
IN_NOTEBOOK = Budget(2_000_000, work=6e10)
_FOR_NOTES = 2000  # bytes, for the list of what was left out


def live(models: list[dict[str, Any]]) -> str:
    """A page that asks the server that sent it."""
    return _fill(_safe_json({"models": models, "generatedTokens": GENERATED_TOKENS}), connect="'self'")


def saved(trace: "Trace", budget: Budget = SAVED) -> str:
    """A page that holds its answers."""
    models = [
        {"name": Path(trace.name).name if Path(trace.name).is_dir() else trace.name, "task": trace.checkpoint.task}
    ]
    room = budget.bytes - len(live(models).encode()) - _FOR_NOTES
    packed = Packing(Views(trace), budget._replace(bytes=room))
    head = _safe_json({"models": models, "leftOut": packed.left_out, "index": packed.index})
    return _fill(f'{head[:-1]},"answers":[{",".join(packed.answers)}]}}', connect="'none'")


def framed(trace: "Trace") -> str:
    """In a frame of its own, a page shares no style or name with the notebook or with other traces."""
    document = html.escape(saved(trace, IN_NOTEBOOK))
    style = "width:100%;height:780px;border:0;resize:vertical"
    frame = f'<iframe title="Heedful explorer" sandbox="allow-scripts" style="{style}" srcdoc="{document}"></iframe>'
    return f"<div>{frame}</div>"


def _fill(data: str, connect: str) -> str:
    template, style, modules = _assets()
    scripts = base64.b64encode(hashlib.sha256(modules.encode()).digest()).decode()
    policy = (
        f"default-src 'none'; script-src 'sha256-{scripts}' data:; style-src 'unsafe-inline'; img-src data:; "
        f"connect-src {connect}; base-uri 'none'; form-action 'none'"
    )
    return Template(template).substitute(policy=policy, style=style, modules=modules, data=data)


@cache
def _assets() -> tuple[str, str, str]:
    """An import map carries the modules inside the page, each under its file's name."""
    folder = files("heedful.explore") / "assets"
    modules = {
        f"explorer/{file.name}": f"data:text/javascript;base64,{base64.b64encode(file.read_bytes()).decode()}"
        for file in sorted(folder.iterdir(), key=lambda file: file.name)
        if file.name.endswith(".js")
    }
    template, style = ((folder / name).read_text(encoding="utf-8") for name in ("page.html", "style.css"))
    return template, style, json.dumps({"imports": modules})


def _safe_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
