"""What a model file says of itself."""

import json

import onnx

SIDE_GRAPHS = ("speller", "recogniser")


def describe(model: onnx.ModelProto, **fields: object) -> None:
    """Add to the metadata: strings as they are, None to remove a field, anything else as JSON."""
    merged = {entry.key: entry.value for entry in model.metadata_props} | fields
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in merged.items()}
    onnx.helper.set_model_props(model, {key: text for key, text in texts.items() if merged[key] is not None})
