"""One export from start to finish: close the graph, build and check a target, write it and sum it up."""

import re
from collections.abc import Iterable
from contextlib import ExitStack
from hashlib import sha256
from importlib import import_module, resources
from pathlib import Path

from kws_export.passes.merging import closed_graph, fewest_sets, steps_a_frame
from kws_export.targets import Job
from kws_export.targets.summary import summary
from kws_export.verify.checking import Expected
from kws_runtime.detector import Detector
from kws_runtime.errors import KwsError
from kws_runtime.files import replacing
from kws_runtime.steps import STEP_SECONDS

MODULES = {
    "onnx": "onnx_file",
    "portable": "portable",
    "c": "c_library",
    "esphome": "esphome_component",
    "web": "web_page",
}
FILE_SUFFIXES = {"onnx": (".onnx", ".ort"), "portable": (".onnx",)}  # the other targets write folders
NOTICES = resources.files("kws_runtime") / "NOTICES.txt"
CHECKSUMS = "kws-export.sha256"
STEP_MS, LONGEST_FRAME_MS = round(1000 * STEP_SECONDS), 360


def export(
    detector: Detector,
    output: Path,
    target: str = "onnx",
    int8: bool | None = None,
    features: bool = False,
    frame_ms: int | None = None,
    prefix: str = "",
) -> dict[str, str]:
    """Write `target` to `output`, and return the summary's lines by heading. On failure nothing is written."""
    if frame_ms not in (None, *range(STEP_MS, LONGEST_FRAME_MS + 1, STEP_MS)):
        raise KwsError(f"--frame-ms must be a multiple of {STEP_MS} up to {LONGEST_FRAME_MS}, not {frame_ms}.")
    if not re.fullmatch("([a-z][a-z0-9]{0,15})?", prefix):
        raise KwsError(f"--prefix must be up to 16 of a to z and 0 to 9, starting with a letter, not {prefix!r}.")
    _check_output(output, target, (each.model.path for each in detector.keyword_sets))
    sets = fewest_sets(detector.keyword_sets)
    steps = steps_a_frame(sets, frame_ms and frame_ms // STEP_MS)
    by_name = {keyword.name: keyword for each in sets for keyword in each.keywords}
    pairs = zip(detector.keywords, detector.thresholds.tolist(), strict=True)
    keywords = [by_name[name]._replace(threshold=threshold) for name, threshold in pairs]
    # A file of legacy keywords alone stays in their format, for the programs and the trigger that go with it.
    by_step = target not in FILE_SUFFIXES or not all(each.model.is_legacy for each in sets)
    graph, expected = closed_graph(sets, keywords, steps, by_step), Expected.of(sets, detector.keywords, steps)
    int8 = target not in FILE_SUFFIXES if int8 is None else int8
    job = Job(detector, graph, steps, expected, output, int8, features, prefix)
    built = import_module(f"kws_export.targets.{MODULES[target]}").build(job)
    if target in FILE_SUFFIXES:
        built.files[output.with_name(f"{output.name}.{NOTICES.name}")] = NOTICES.read_bytes()
    else:
        built.files[output / NOTICES.name] = NOTICES.read_bytes()
        built.files[output / CHECKSUMS] = _checksums(output, built.files)
    _write_all(built.files)
    return summary(job, built)


def _check_output(output: Path, target: str, sources: Iterable[Path]) -> None:
    if target not in FILE_SUFFIXES:
        if output.exists() and not output.is_dir():
            raise KwsError(f"The {target} target writes a folder, but {output} is a file. Give -o a folder.")
    elif output.is_dir():
        raise KwsError(f"The {target} target writes a file, but {output} is a folder. Give -o another name.")
    elif output.suffix.lower() not in FILE_SUFFIXES[target]:
        endings = " or ".join(FILE_SUFFIXES[target])
        raise KwsError(f"The {target} target writes a file. Give -o a name that ends in {endings}, not {output}.")
    elif output.resolve() in sources:
        raise KwsError(f"{output} is what is being exported, and would be lost. Give -o another name.")


def _checksum_line(path: Path, content: bytes, folder: Path) -> bytes:
    """As `sha256sum` writes it."""
    return f"{sha256(content).hexdigest()}  {path.relative_to(folder).as_posix()}".encode()


def _checksums(folder: Path, files: dict[Path, bytes]) -> bytes:
    """The record of what exports wrote in `folder`. Only a file that still matches it may be replaced."""
    record = folder / CHECKSUMS
    earlier = set(record.read_bytes().splitlines()) if record.is_file() else set()
    lines = {path: _checksum_line(path, content, folder) for path, content in files.items()}
    present = {path: _checksum_line(path, path.read_bytes(), folder) for path in files if path.is_file()}
    if edited := [str(path) for path, line in present.items() if line != lines[path] and line not in earlier]:
        raise KwsError(
            f"What is not as an export left it would be lost: {', '.join(edited)}. Move that away, or give -o "
            "another folder."
        )
    return b"".join(line + b"\n" for line in sorted(earlier.difference(present.values()).union(lines.values())))


def _write_all(files: dict[Path, bytes]) -> None:
    """No file takes its place until all have been written."""
    if folders := [path for path in files if path.is_dir()]:
        raise KwsError(f"{folders[0]} is a folder, where the export puts a file. Move it, or give -o another place.")
    with ExitStack() as stack:
        for path, content in files.items():
            stack.enter_context(replacing(path)).write_bytes(content)
