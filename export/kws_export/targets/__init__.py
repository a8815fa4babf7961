"""The deployment targets. Each module's `build` turns a job into files, in memory, and checks them."""

from dataclasses import dataclass, field
from pathlib import Path

import onnx

from kws_export.verify.checking import Checked, Expected
from kws_runtime.detector import Detector


@dataclass(frozen=True)
class Job:
    detector: Detector
    graph: onnx.ModelProto  # closed, in float and standard operators
    expected: Expected
    output: Path
    int8: bool
    features: bool = False
    calibration: tuple[Path, ...] = ()
    web_runtime: Path | None = None

    @property
    def frame_length(self) -> int:
        return self.detector.engines[0].model.frame_length

    @property
    def sample_rate(self) -> int:
        return self.detector.engines[0].model.sample_rate


@dataclass(frozen=True)
class Built:
    files: dict[Path, bytes]
    graph: onnx.ModelProto  # as the target runs it
    size: int  # bytes of the model as it is deployed
    checked: Checked
    notes: dict[str, str] = field(default_factory=dict)  # further lines for the summary
