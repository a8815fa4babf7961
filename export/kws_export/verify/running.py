"""Stepping a closed graph through a recording, keeping everything that it puts out."""

import numpy as np

from kws_export.passes.graphs import AUDIO_INPUTS
from kws_runtime.model.file import open_session

Outputs = dict[str, np.ndarray]  # each with frames first


def run(graph: bytes, frames: np.ndarray) -> Outputs:
    session = open_session(graph)
    names = [value.name for value in session.get_outputs()]
    feed = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()}
    audio, history = next(name for name in feed if name in AUDIO_INPUTS), []
    for frame in frames:
        outputs = dict(zip(names, session.run(names, feed | {audio: frame}), strict=True))
        feed = {name: outputs[f"next_{name}"] for name in feed if name != audio}
        history.append(outputs)
    return {name: np.stack([outputs[name] for outputs in history]) for name in names}
