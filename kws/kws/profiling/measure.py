"""Takes every measurement, and gathers them into the report that `kws profile --json` prints."""

import os
import platform
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from kws.profiling.stages import time_by_stage
from kws.profiling.startup import measure_startup
from kws.profiling.timing import Report, flat_out, real_time
from kws_runtime.detector import Detector

FORMAT_VERSION = 1
FLAT_OUT_SHARE, REAL_TIME_SHARE = 0.25, 0.6  # of the time given; start-up and the stages take about the rest


def profile(detector: Detector, settings: dict[str, Any], audio: np.ndarray, seconds: float) -> Report:
    """`settings` are the arguments that built `detector`."""
    stream = detector.clone()
    busy, positions = flat_out(stream, audio, seconds * FLAT_OUT_SHARE)
    paced = real_time(stream, audio, seconds * REAL_TIME_SHARE)
    startup = measure_startup(settings)
    return {
        "format_version": FORMAT_VERSION,
        "machine": describe_machine(),
        **_describe_model(detector),
        "peak_memory_bytes": startup.pop("peak_bytes"),
        "startup": startup,
        "flat_out": busy,
        "real_time": paced,
        "microphone": None,
        "stages_us": time_by_stage(detector, audio),
        "by_position": positions,
    }


def describe_machine() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith(("model name", "Model"))).partition(":")[2].strip()
    versions = f"Python {platform.python_version()}, onnxruntime {onnxruntime.__version__}"
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}, {versions}"


def _describe_model(detector: Detector) -> Report:
    models = [each.model for each in detector.keyword_sets]
    counts = [model.metadata.get("parameters", "") for model in models]
    return {
        "keywords": detector.keywords,
        "models": [model.path.name for model in models],
        "cell": models[0].metadata.get("cell"),
        "parameters": sum(map(int, counts)) if all(map(str.isdecimal, counts)) else None,
        "model_bytes": sum(len(model.graph) for model in models),
        "state_bytes": sum(part.nbytes for each in detector.scorings for part in each.stepper.state.values()),
        "frame_length": detector.frame_length,
        "frame_seconds": detector.frame_seconds,
    }
