"""The little of ONNX's encoding that the base install needs, since it has no `onnx`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

# Field numbers and element types in onnx.proto.
MODEL_GRAPH, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT, VALUE_NAME = 7, 5, 11, 12, 1
TENSOR_DIMENSION, TENSOR_TYPE, TENSOR_NAME, TENSOR_BYTES = 1, 2, 8, 9
ELEMENT_TYPES = {"float32": 1, "int64": 7}
VARINT, SIZED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}

Buffer = bytes | memoryview


class Field(NamedTuple):
    number: int
    content: memoryview
    encoded: memoryview  # with its key and size


def with_constants(model: bytes, constants: dict[str, np.ndarray], unread: Iterable[str] = ()) -> bytes:
    """`model` with these inputs made constant, so that onnxruntime lays them out once, and without `unread` outputs."""
    names, others, graph = [name.encode() for name in (*constants, *unread)], list[Buffer](), list[Buffer]()
    for field in _fields(memoryview(model)):
        if field.number != MODEL_GRAPH:
            others.append(field.encoded)
            continue
        for part in _fields(field.content):
            if part.number not in (GRAPH_INPUT, GRAPH_OUTPUT) or next(contents(part.content, VALUE_NAME)) not in names:
                graph.append(part.encoded)
    for name, array in constants.items():
        graph += _sized(GRAPH_INITIALIZER, _tensor(name, array))
    return b"".join(others + _sized(MODEL_GRAPH, graph))


def contents(message: memoryview, number: int) -> Iterator[memoryview]:
    """The strings or messages in one field."""
    return (field.content for field in _fields(message) if field.number == number)


def _fields(message: memoryview) -> Iterator[Field]:
    end = 0
    while end < len(message):
        first = end
        key, start = _read_varint(message, first)
        number, kind = divmod(key, 8)
        if kind == VARINT:
            end = _read_varint(message, start)[1]
        else:
            size, start = _read_varint(message, start) if kind == SIZED else (FIXED_BYTES[kind], start)
            end = start + size
        yield Field(number, message[start:end], message[first:end])


def _tensor(name: str, array: np.ndarray) -> list[Buffer]:
    numbers = [*((TENSOR_DIMENSION, size) for size in array.shape), (TENSOR_TYPE, ELEMENT_TYPES[array.dtype.name])]
    header = b"".join(_varint(8 * field + VARINT) + _varint(value) for field, value in numbers)
    return [header, *_sized(TENSOR_NAME, [name.encode()]), *_sized(TENSOR_BYTES, [array.tobytes()])]


def _sized(number: int, parts: list[Buffer]) -> list[Buffer]:
    return [_varint(8 * number + SIZED) + _varint(sum(map(len, parts))), *parts]


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([0x80 | value & 0x7F]) + _varint(value >> 7)


def _read_varint(data: memoryview, place: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value |= (data[place] & 0x7F) << shift
        place, shift = place + 1, shift + 7
        if data[place - 1] < 0x80:
            return value, place
