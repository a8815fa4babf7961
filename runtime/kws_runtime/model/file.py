"""The model file: one ONNX step that describes itself in its metadata.

Every model has the input `samples`, the output `scores`, and for each piece of state `x` an output `next_x`.
An open model also takes keyword tables as inputs and carries the speller that makes them; a closed one has its
keywords frozen in. docs/models.md lists the metadata.
"""

import base64
import json
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TypeAlias

import onnxruntime

from kws_runtime.errors import ModelError

FORMAT_VERSION = 1  # of a closed model, and of the files that are exported with it
OPEN_FORMAT_VERSION = 2
BUNDLED = Path(__file__).parents[1] / "bundled"
LARGEST_BYTES = 256 << 20
ENROLLING_OUTPUTS = ("encoding", "peaks")  # which only an open model has

Session: TypeAlias = onnxruntime.InferenceSession

# For a program that imported onnxruntime before this package could turn its telemetry off altogether.
onnxruntime.disable_telemetry_events()


def open_session(graph: bytes, sizes: dict[str, int] | None = None, will_run: bool = True) -> Session:
    """A session on one thread that never spins. With `sizes` for its named dimensions, it plans for just those."""
    levels = onnxruntime.GraphOptimizationLevel
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4
    # The last level repacks convolutions in a layout that only pays on images.
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if will_run else levels.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", str(int(not will_run)))
    for name, size in (sizes or {}).items():
        options.add_free_dimension_override_by_name(name, size)
    return Session(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    graph: bytes
    metadata: dict[str, str]
    version: int
    sample_rate: int
    frame_length: int
    keywords: tuple[str, ...]  # none in an open model
    thresholds: tuple[float, ...]

    @property
    def is_open(self) -> bool:
        return "speller" in self.metadata

    @cached_property
    def session(self) -> Session:
        """Opened on demand, since typed keywords run in one that is planned for their tables."""
        return open_session(self.graph)

    @cached_property
    def speller(self) -> Session:
        return self.side_graph("speller")

    def side_graph(self, name: str) -> Session:
        """A graph that is kept in the metadata because it runs once for a keyword, not on every frame."""
        try:
            return open_session(base64.b64decode(self.metadata[name]))
        except Exception:  # onnxruntime's errors share no other base
            raise _damaged(self.path) from None


def load_model(name: str | Path) -> Model:
    """A bundled model by name, or any by path. Detectors on the same unchanged file share one."""
    bundled = sorted(path.stem for path in BUNDLED.glob("*.onnx"))
    path = BUNDLED / f"{name}.onnx" if name in bundled else Path(name)
    if not path.is_file():
        raise ModelError(f"There is no model {str(name)!r}. Give {', '.join(map(repr, bundled))} or a file's path.")
    status = path.stat()
    if status.st_size > LARGEST_BYTES:
        raise ModelError(f"{path} is over {LARGEST_BYTES >> 20} MB, too large to be a kws model. Check the path.")
    return _load(path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=8)
def _load(path: Path, *_version: int) -> Model:
    try:
        graph = path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return parse_model(path, graph)


def parse_model(path: Path, graph: bytes) -> Model:
    """The model in `graph`, which came from the file `path`."""
    try:
        session = open_session(graph, will_run=False)
        metadata = session.get_modelmeta().custom_metadata_map
    except Exception:
        raise _damaged(path) from None
    version = metadata.get("format_version", "")
    if not version.isdecimal():
        raise ModelError(f"{path} is not a kws model. Make one with `kws export` or `kws train`.")
    if int(version) > (OPEN_FORMAT_VERSION if "speller" in metadata else FORMAT_VERSION):
        raise ModelError(f"{path} has model format {version}, from a newer kws. Upgrade kws.")
    if "samples" not in {node.name for node in session.get_inputs()}:
        raise ModelError(f"{path} was exported without its front end. Export it again without --features.")
    try:
        sizes = int(metadata["sample_rate"]), int(metadata["frame_length"])
        keywords = tuple(map(str, json.loads(metadata["keywords"])))
        thresholds = tuple(map(float, json.loads(metadata["thresholds"])))
    except (KeyError, TypeError, ValueError):
        raise _damaged(path) from None
    shapes = {node.name: node.shape for node in (*session.get_inputs(), *session.get_outputs())}
    fits = "speller" in metadata or shapes.get("scores") == [len(keywords)] == [len(thresholds)]
    if not fits or shapes["samples"] != [sizes[1]] or min(sizes) < 1:
        raise _damaged(path)
    return Model(path, graph, metadata, int(version), *sizes, keywords, thresholds)


def _damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is damaged, or is not a kws model. Copy, export or install it again.")
