"""The `web` target: the C library as WebAssembly, in a folder that is both a static page and an npm package."""

import json
import re
from base64 import b64encode
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from string import Template

from kws_export.targets import Built, Job, c_library
from kws_export.targets.c_sources import library_sources
from kws_export.targets.web_assembly import compiled
from kws_runtime.model.file import FORMAT_VERSION
from kws_runtime.steps import SAMPLE_RATE

PAGE = Path(__file__).with_name("web")


def build(job: Job) -> Built:
    library = c_library.build(job)
    module = compiled(library_sources(library.files, job.output))
    # The page is the same for every export. Keywords reach it only as JSON, which it shows as text.
    files = {path.name: path.read_bytes() for path in sorted(PAGE.glob("*.*"))}
    files["index.html"] = _index([name for name in files if name.endswith(".js")])
    description = {
        "format_version": FORMAT_VERSION,
        "keywords": job.detector.keywords,
        "sample_rate": SAMPLE_RATE,
        "frame_length": job.frame_length,
        "module": {"bytes": len(module), "sha256": sha256(module).hexdigest()},
    }
    files["model.json"] = json.dumps(description, indent=2).encode() + b"\n"
    files["model.wasm"] = module
    files["reference.json"] = library.checked.reference_vectors("samples")
    notes = {"Try it": "in that folder run `python -m http.server --bind 127.0.0.1`, and open http://localhost:8000"}
    placed = {job.output / name: content for name, content in files.items()}
    return replace(library, files=placed, size=len(module), notes=notes)


def _index(scripts: list[str]) -> bytes:
    """The page, with the scripts that its loader fetches, and with a policy that lets that loader run."""
    page = Template((PAGE / "index.html").read_text(encoding="utf-8")).safe_substitute(scripts=json.dumps(scripts))
    (loader,) = re.findall(r'<script type="module">(.*?)</script>', page, re.DOTALL)
    digest = b64encode(sha256(loader.encode()).digest()).decode()
    return Template(page).substitute(loader_hash=f"sha256-{digest}").encode()
