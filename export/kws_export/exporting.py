"""One export from start to finish: close the graph, build and check a target, write it and sum it up."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib import import_module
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
REFERENCE = "reference.json"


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
    if target not in FILE_SUFFIXES:
        _protect_other_files(output, built.files)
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


def _protect_other_files(folder: Path, files: Iterable[Path]) -> None:
    """An earlier export may be replaced, but not someone's own Makefile or index.html."""
    taken = [path for path in files if path.exists()]
    is_earlier_export = (folder / REFERENCE).is_file() and {folder / "kws.h", folder / "kws.js"}.intersection(taken)
    if taken and not is_earlier_export:
        raise KwsError(f"{taken[0]} is not from an earlier export, and would be lost. Give -o a folder of its own.")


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
