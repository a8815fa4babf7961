"""The `portable` target: standard operators and static shapes, for any runtime or vendor's compiler."""

import json
from contextlib import closing

import numpy as np
import onnx

from kws_export.passes.features import FrontEnd, without_front_end
from kws_export.passes.graphs import audio_input, constants_of, rebuilt
from kws_export.passes.qdq import quantise
from kws_export.passes.unrolling import unroll
from kws_export.targets import Built, Job
from kws_export.targets.onnx_file import beside
from kws_export.verify.checking import check
from kws_export.verify.probe import probe_frames
from kws_runtime.audio.files import find_audio, stream_audio
from kws_runtime.errors import AudioError

IR_VERSION = 8  # the oldest that has opset 18
PROBE_FRAMES, MOST_CALIBRATION_SECONDS = 500, 600


def build(job: Job) -> Built:
    graph, files = _plain(unroll(job.graph)), {}
    front_end = FrontEnd.of(graph) if job.features else None
    if front_end:
        graph = without_front_end(graph)
        files[beside(job.output, "features.json")] = json.dumps(front_end.parameters(job.sample_rate)).encode()
    if job.int8:
        frames = _calibration_frames(job)
        graph = quantise(graph, [front_end.features(frames) if front_end else frames])
    graph = onnx.shape_inference.infer_shapes(graph, strict_mode=True)
    graph.ir_version = IR_VERSION
    onnx.checker.check_model(graph)
    content = graph.SerializeToString()
    # Features come from the parameters that are written down, which checks those too.
    checked = check(content, job.expected, front_end.features(job.expected.samples) if front_end else None)
    files[beside(job.output, "reference.json")] = checked.reference_vectors(audio_input(graph).name)
    return Built({job.output: content} | files, graph, len(content), checked)


def _plain(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without `allowzero`, which changes nothing when no dimension is zero and which older importers refuse."""
    plain = rebuilt(model, model.graph.node, constants_of(model))
    for node in plain.graph.node:
        if node.op_type == "Reshape":
            del node.attribute[:]
    return plain


def _calibration_frames(job: Job) -> np.ndarray:
    """The probe, whose levels run from silence to loud, and then the start of each of the user's files."""
    paths, parts = find_audio(job.calibration), [probe_frames(PROBE_FRAMES, job.frame_length).ravel()]
    if job.calibration and not paths:
        raise AudioError(f"There are no audio files in {job.calibration[0]}. Check --calibration.")
    # Ten seconds or more from each, of files spread over the whole list.
    paths = paths[:: 1 + len(paths) * 10 // MOST_CALIBRATION_SECONDS]
    for path in paths:
        left = MOST_CALIBRATION_SECONDS * job.sample_rate // len(paths)
        with closing(stream_audio(path, job.sample_rate)) as blocks:  # type: ignore[type-var]
            while left > 0 and (block := next(blocks, None)) is not None:
                parts.append(block[:left])
                left -= len(block)
    samples = np.concatenate(parts)
    return samples[: len(samples) - len(samples) % job.frame_length].reshape(-1, job.frame_length)
