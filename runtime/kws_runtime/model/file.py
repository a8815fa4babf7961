"""The model file: one ONNX graph that describes itself in its metadata, which docs/models.md lists.

Every model has the input `samples`, the outputs `scores` and `ages`, and for each state `x` an output `next_x`.
An open model also takes keyword tables as inputs and carries the encoder that makes them. A closed one has its tables
as constants. A finished one, which export has lowered or merged, has no stages and runs only as it stands.
"""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from kws_runtime.errors import ModelError
from kws_runtime.keywords.tables import Tables, make_tables
from kws_runtime.keywords.tokens import Tokens
from kws_runtime.model.checksum import is_whole
from kws_runtime.model.session import Session, open_session
from kws_runtime.phones import Phones

FORMAT_VERSION = 3
BUNDLED = Path(__file__).parents[1] / "bundled"
LARGEST_BYTES = 256 << 20
SIDE_GRAPHS = ("keyword_encoder", "recogniser")


@dataclass(frozen=True, eq=False)
class Model:
    path: Path
    graph: bytes
    metadata: dict[str, str]

    def field(self, name: str) -> Any:
        """One of the metadata's JSON values."""
        try:
            return json.loads(self.metadata[name])
        except (KeyError, ValueError):
            raise damaged(self.path) from None

    @property
    def version(self) -> int:
        return int(self.metadata["format_version"])

    @property
    def is_legacy(self) -> bool:
        """If so, only `kws_runtime.legacy` knows what its graph and metadata mean."""
        return self.version < FORMAT_VERSION

    @property
    def is_open(self) -> bool:
        return self.field("keywords") == []

    @property
    def has_stages(self) -> bool:
        return "stages" in self.metadata

    @cached_property
    def phones(self) -> Phones:
        return tuple(self.field("phones"))

    def tables(self, keywords: Sequence[Sequence[Tokens]]) -> Tables:
        """An open model's tables for each keyword's chains."""
        return make_tables(
            keywords,
            lambda tokens: self._keyword_encoder.run(None, {"tokens": tokens}),
            self.field("allowance_offsets"),
            self.field("word_slack"),
        )

    def side_graph(self, name: str) -> Session:
        """A graph that is kept in the metadata because it runs once for a keyword, not on every step."""
        try:
            return open_session(base64.b64decode(self.metadata[name]))
        except Exception:  # onnxruntime's errors share no other base
            raise damaged(self.path) from None

    @cached_property
    def _keyword_encoder(self) -> Session:
        return self.side_graph("keyword_encoder")


def bundled_models() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.onnx"))


def load_model(name: str | Path) -> Model:
    """A bundled model by name, or any by path. Detectors on the same unchanged file share one."""
    bundled = bundled_models()
    path = BUNDLED / f"{name}.onnx" if name in bundled else Path(name)
    if not is_file(path):
        raise ModelError(f"There is no model {str(name)!r}. Give {', '.join(map(repr, bundled))} or a file's path.")
    status = path.stat()
    if status.st_size > LARGEST_BYTES:
        raise ModelError(f"{path} is over {LARGEST_BYTES >> 20} MB, too large to be a kws model. Check the path.")
    return _load(path.resolve(), status.st_mtime_ns, status.st_size)


def is_file(path: Path) -> bool:
    """A folder on the way may be locked, which is not the same as the file being absent."""
    try:
        return path.is_file()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None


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
        model = Model(path, graph, session.get_modelmeta().custom_metadata_map)
    except Exception:
        raise damaged(path) from None
    # The checksum comes first, since damage can make a file look older or newer than it is.
    if "checksum" in model.metadata and not is_whole(graph, model.metadata["checksum"]):
        raise damaged(path)
    if not model.metadata.get("format_version", "").isdecimal():
        raise damaged(path)
    if model.version > FORMAT_VERSION:
        raise ModelError(f"{path} has model format {model.version}, from a newer kws. Upgrade kws.")
    if not model.is_legacy and "checksum" not in model.metadata:
        raise damaged(path)
    if "samples" not in {node.name for node in session.get_inputs()}:
        raise ModelError(f"{path} was exported without its front end. Export it again without --features.")
    return model


def damaged(path: Path) -> ModelError:
    return ModelError(f"{path} is damaged, or is not a kws model. Copy, export or install it again.")
