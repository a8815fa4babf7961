"""One export from start to finish: close the graph, build and check a target, write it and sum it up."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from hashlib import sha256
from importlib import import_module, resources
from pathlib import Path

from kws_export.passes.features import without_front_end
from kws_export.passes.merging import closed_graph
from kws_export.passes.unrolling import unroll
from kws_export.targets import Built, Job
from kws_export.targets.summary import in_kilobytes, multiply_adds, operators, state_bytes
from kws_export.verify.checking import CHECKED_FRAMES, Expected
from kws_runtime.detector import Detector
from kws_runtime.errors import KwsError
from kws_runtime.files import replacing

MODULES = {"onnx": "onnx_file", "portable": "portable", "c": "c_library", "web": "web_page"}
FILE_SUFFIXES = {"onnx": (".onnx", ".ort"), "portable": (".onnx",)}  # the other targets write folders
NOTICES = resources.files("kws_runtime") / "NOTICES.txt"
CHECKSUMS = "kws-export.sha256"


def export(
    detector: Detector,
    output: Path,
    target: str = "onnx",
    int8: bool | None = None,
    features: bool = False,
    calibration: Sequence[Path] = (),
    web_runtime: Path | None = None,
) -> dict[str, str]:
    """Write `target` to `output`, and return the summary's lines by heading. On failure nothing is written."""
    _check_output(output, target, (engine.model.path for engine in detector.engines))
    graph = closed_graph(detector)
    int8 = target not in FILE_SUFFIXES if int8 is None else int8
    job = Job(detector, graph, Expected.of(detector, graph), output, int8, features, tuple(calibration), web_runtime)
    built = import_module(f"kws_export.targets.{MODULES[target]}").build(job)
    if target in FILE_SUFFIXES:
        built.files[output.with_name(f"{output.name}.{NOTICES.name}")] = NOTICES.read_bytes()
    else:
        built.files[output / NOTICES.name] = NOTICES.read_bytes()
        built.files[output / CHECKSUMS] = _checksums(output, built.files)
    _write_all(built.files)
    return _summary(job, built)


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


def _summary(job: Job, built: Built) -> dict[str, str]:
    detector, checked = job.detector, built.checked
    plain = unroll(job.graph)
    products = multiply_adds(without_front_end(plain) if job.features else plain) / detector.frame_seconds
    thresholds = zip(detector.keywords, detector.thresholds, strict=True)
    return {
        "Wrote": ", ".join(map(str, built.files)) if job.output in built.files else str(job.output),
        "Keywords": ", ".join(f"{name!r} above {threshold:.3g}" for name, threshold in thresholds),
        "Frame": f"{job.frame_length} samples at {job.sample_rate} Hz",
        "Size": f"{in_kilobytes(built.size)}, {'int8' if job.int8 else 'float'}",
        "State": f"{state_bytes(built.graph):,} bytes",
        "Operations": f"{products / 1e6:.1f} M multiply-adds a second",
        "Operators": operators(built.graph),
        "Checked": f"{CHECKED_FRAMES} frames against the detector: scores within {checked.score_error:.2g}, "
        f"state within {checked.state_error:.2g} RMS",
    } | built.notes
