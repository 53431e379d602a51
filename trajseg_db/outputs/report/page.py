"""Joins the data, our scripts and the libraries into one file."""

import base64
import hashlib
import html
import json
import re
from datetime import timedelta
from pathlib import Path
from string import Template

from trajseg_db.core.segmenter import Json

_FOLDER = Path(__file__).parent
_LIBRARIES = (
    "leaflet/leaflet.js",
    "protomaps-leaflet/protomaps-leaflet.js",
    "topojson-client/topojson-client.min.js",
    "uplot/uPlot.iife.min.js",
)
_STYLES = ("vendor/leaflet/leaflet.css", "vendor/uplot/uPlot.min.css", "web/page.css", "web/workspace.css")
# Each comes after those that it imports.
_MODULES = (
    "text data state drafts describe backdrop lines places map lanes timeline labelling sidebar cards main"
)


def _text(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


def _library(name: str) -> str:
    licence = _text(f"vendor/{Path(name).parent}/LICENSE")
    return f"/* {name}\n{licence}*/\n" + re.sub(r"//# sourceMappingURL=\S+", "", _text(f"vendor/{name}"))


def _program() -> str:
    """Our modules as one, since a lone file has nothing to import from."""
    joined = "\n".join(_text(f"web/{name}.js") for name in _MODULES.split())
    return re.sub(r"^(import [^;]*;\n|export )", "", joined, flags=re.MULTILINE)


def _digest(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def render(data: Json) -> bytes:
    libraries = "\n".join(map(_library, _LIBRARIES))
    program = _program()
    text = json.dumps(data, separators=(",", ":"), ensure_ascii=False, default=timedelta.total_seconds)
    filled = Template(_text("web/page.html")).substitute(
        title=html.escape(data["dataset"]["name"]),
        script_digests=f"{_digest(libraries)} {_digest(program)}",
        styles="\n".join(map(_text, _STYLES)),
        data=text.replace("<", r"\u003c"),  # so that no name can end the element
        land_licence=_text("vendor/world-atlas/LICENSE"),
        land=_text("vendor/world-atlas/land-50m.json"),
        libraries=libraries,
        program=program,
    )
    return filled.encode()
