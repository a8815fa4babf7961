"""The deployment targets. Each module's `build` turns a job into files, in memory, and checks them."""

from dataclasses import dataclass, field
from pathlib import Path

import onnx

from kws_export.verify.checking import Checked, Expected
from kws_runtime.detector import Detector
from kws_runtime.steps import STEP_LENGTH


@dataclass(frozen=True)
class Job:
    detector: Detector
    graph: onnx.ModelProto  # closed, with the operators of `passes.arithmetic`, whose bodies the target chooses
    steps: int  # in a frame
    expected: Expected
    output: Path
    int8: bool
    features: bool = False
    prefix: str = ""  # of every name in C

    @property
    def frame_length(self) -> int:
        return self.steps * STEP_LENGTH

    @property
    def arithmetic(self) -> str:
        return "int8" if self.int8 else "float"


@dataclass(frozen=True)
class Built:
    files: dict[Path, bytes]
    graph: onnx.ModelProto  # as the target runs it
    size: int  # bytes of the model as it is deployed
    checked: Checked
    notes: dict[str, str] = field(default_factory=dict)  # further lines for the summary
