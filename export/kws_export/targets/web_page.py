"""The `web` target: a static page that listens with onnxruntime-web."""

import json
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from string import Template

from kws_export.passes.arithmetic import with_arithmetic
from kws_export.passes.graphs import state_shapes
from kws_export.passes.metadata import serialised
from kws_export.targets import Built, Job
from kws_export.targets.settings import settings
from kws_export.targets.summary import in_kilobytes
from kws_export.targets.web_runtime import runtime_files
from kws_export.verify.checking import check

PAGE = Path(__file__).with_name("web")


def build(job: Job) -> Built:
    graph = with_arithmetic(job.graph, job.arithmetic)
    model = serialised(graph)
    checked, runtime = check(model, job.expected), runtime_files(job.web_runtime)
    # The page is the same for every export. Keywords reach it only as JSON, which it shows as text.
    files = {path.name: path.read_bytes() for path in sorted(PAGE.iterdir())} | runtime
    files["model.onnx"] = model
    files["index.html"] = _index([name for name in files if name.endswith(".js")])
    checksums = {
        name: {"bytes": len(files[name]), "sha256": sha256(files[name]).hexdigest()}
        for name in ("model.onnx", "onnxruntime.wasm")
    }
    description = settings(job) | {"state": state_shapes(graph), "files": checksums}
    files["model.json"] = json.dumps(description, indent=2).encode() + b"\n"
    files["reference.json"] = checked.reference_vectors("samples")
    notes = {
        "Runtime": f"{in_kilobytes(sum(map(len, runtime.values())))} of onnxruntime-web",
        "Try it": "in that folder run `python -m http.server --bind 127.0.0.1`, and open http://localhost:8000",
    }
    return Built({job.output / name: content for name, content in files.items()}, graph, len(model), checked, notes)


def _index(scripts: list[str]) -> bytes:
    """The page, with the scripts that its loader fetches, and with a policy that lets that loader run."""
    page = Template((PAGE / "index.html").read_text(encoding="utf-8")).safe_substitute(scripts=json.dumps(scripts))
    (loader,) = re.findall(r'<script type="module">(.*?)</script>', page, re.DOTALL)
    digest = b64encode(sha256(loader.encode()).digest()).decode()
    return Template(page).substitute(loader_hash=f"sha256-{digest}").encode()
