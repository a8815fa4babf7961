"""What a model file says of itself."""

import json

import onnx

from kws_runtime.model.checksum import UNSIGNED, signed


def describe(model: onnx.ModelProto, **fields: object) -> None:
    """Add to the metadata: strings as they are, None to remove a field, anything else as JSON."""
    merged = {entry.key: entry.value for entry in model.metadata_props} | fields
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in merged.items()}
    onnx.helper.set_model_props(model, {key: text for key, text in texts.items() if merged[key] is not None})


def serialised(model: onnx.ModelProto) -> bytes:
    """The bytes of a file, with its checksum."""
    describe(model, checksum=UNSIGNED)
    return signed(model.SerializeToString())
