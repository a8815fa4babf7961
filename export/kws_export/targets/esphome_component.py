"""The `esphome` target: the C library inside an external component, and a voice satellite that uses it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kws_export.targets import Built, Job, c_library
from kws_export.targets.c_sources import library_sources
from kws_runtime.g2p import without_prefix

TEMPLATES = Path(__file__).with_name("esphome")
COMPONENT = "components/kws"


def build(job: Job) -> Built:
    library, names = c_library.build(job), model_names(job.detector.keywords)
    own = {path.name: path.read_bytes() for path in sorted((TEMPLATES / COMPONENT).glob("*.*"))}
    component = own | library_sources(library.files, job.output) | {"models.json": json.dumps(names).encode() + b"\n"}
    listed = "\n".join(f'    - model: "{name}"' for name in names)
    example = (TEMPLATES / "example.yaml").read_text(encoding="utf-8").replace("    - model: MODELS", listed)
    files = {job.output / COMPONENT / name: content for name, content in component.items()}
    files[job.output / "example.yaml"] = example.encode()
    advice = "in that folder copy example.yaml to satellite.yaml, set its pins, and run `esphome run satellite.yaml`"
    return replace(library, files=files, notes=library.notes | {"Try it": advice})


def model_names(keywords: Sequence[str]) -> list[str]:
    """As in `okay_nabu`. ESPHome evaluates `${...}` even in quotes, so YAML gets only a phrase's letters and digits."""
    names: list[str] = []
    for keyword in keywords:
        name = "_".join(re.findall(r"\w+", without_prefix(keyword).lower())) or "keyword"
        while name in names:
            name += "_"
        names.append(name)
    return names
