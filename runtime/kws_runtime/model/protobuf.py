"""The little of ONNX's encoding that the base install needs, since it has no `onnx`."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# Field numbers and element types in onnx.proto.
MODEL_GRAPH, GRAPH_INITIALIZER, GRAPH_INPUT, GRAPH_OUTPUT, VALUE_NAME = 7, 5, 11, 12, 1
GRAPH_NODE, NODE_NAME = 1, 3
TENSOR_DIMENSION, TENSOR_TYPE, TENSOR_NAME, TENSOR_BYTES = 1, 2, 8, 9
VALUE_TYPE, TYPE_TENSOR, TYPE_ELEMENT, TYPE_SHAPE, SHAPE_DIMENSION, DIMENSION_VALUE = 2, 1, 1, 2, 1, 1
NAME_FIELDS = {GRAPH_INITIALIZER: TENSOR_NAME, GRAPH_INPUT: VALUE_NAME, GRAPH_OUTPUT: VALUE_NAME}
ELEMENT_TYPES = {"float32": 1, "int64": 7}
VARINT, SIZED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}

Buffer = bytes | memoryview
Shapes = Mapping[str, Sequence[int | None]]


class Field(NamedTuple):
    number: int
    content: memoryview
    encoded: memoryview  # with its key and size


def edited(
    model: bytes, constants: Mapping[str, np.ndarray], inputs: Shapes, outputs: Shapes, dropped: Iterable[str] = ()
) -> bytes:
    """`model` with these constants, so that onnxruntime lays them out once, and these float inputs and outputs.

    They take the place of any of the same name. A dimension of None has any size.
    """
    names = {name.encode() for name in (*constants, *inputs, *outputs, *dropped)}
    others, parts = _parts(model)
    graph = [part for name, part in parts if name not in names]
    for name, array in constants.items():
        graph += _sized(GRAPH_INITIALIZER, _tensor(name, array))
    for number, shapes in ((GRAPH_INPUT, inputs), (GRAPH_OUTPUT, outputs)):
        graph += (part for name, shape in shapes.items() for part in _sized(number, _float_value(name, shape)))
    return b"".join(others + _sized(MODEL_GRAPH, graph))


@lru_cache(maxsize=2)
def _parts(model: bytes) -> tuple[list[Buffer], list[tuple[bytes, Buffer]]]:
    """What lies outside the graph, and what inside, with the names of values. Kept, to make `listen_for` quick."""
    others, parts = list[Buffer](), list[tuple[bytes, Buffer]]()
    for field in _fields(memoryview(model)):
        if field.number != MODEL_GRAPH:
            others.append(field.encoded)
            continue
        for part in _fields(field.content):
            name = next(contents(part.content, NAME_FIELDS[part.number])) if part.number in NAME_FIELDS else b""
            parts.append((bytes(name), part.encoded))
    return others, parts


def without_nodes(model: bytes, prefixes: Iterable[str]) -> bytes:
    """`model` less the nodes whose names begin with any of these."""
    starts, fields = tuple(prefix.encode() for prefix in prefixes), list(_fields(memoryview(model)))
    kept: list[Buffer] = [
        part.encoded
        for field in fields
        if field.number == MODEL_GRAPH
        for part in _fields(field.content)
        if part.number != GRAPH_NODE or not b"".join(contents(part.content, NODE_NAME)).startswith(starts)
    ]
    return b"".join([*(field.encoded for field in fields if field.number != MODEL_GRAPH), *_sized(MODEL_GRAPH, kept)])


def read_constants(model: bytes, names: Collection[str]) -> dict[str, np.ndarray]:
    """Those that `edited` wrote."""
    types, found = {number: name for name, number in ELEMENT_TYPES.items()}, {}
    for tensor in contents(next(contents(memoryview(model), MODEL_GRAPH)), GRAPH_INITIALIZER):
        if (name := str(next(contents(tensor, TENSOR_NAME)), "utf-8")) in names:
            shape, (kind,) = (
                [_read_varint(v, 0)[0] for v in contents(tensor, n)] for n in (TENSOR_DIMENSION, TENSOR_TYPE)
            )
            found[name] = np.frombuffer(bytes(next(contents(tensor, TENSOR_BYTES))), types[kind]).reshape(shape)
    return found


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
    header = b"".join(_number(field, value) for field, value in numbers)
    return [header, *_sized(TENSOR_NAME, [name.encode()]), *_sized(TENSOR_BYTES, [array.tobytes()])]


def _float_value(name: str, shape: Sequence[int | None]) -> list[Buffer]:
    sizes: list[list[Buffer]] = [[] if size is None else [_number(DIMENSION_VALUE, size)] for size in shape]
    dimensions = [part for size in sizes for part in _sized(SHAPE_DIMENSION, size)]
    tensor = [_number(TYPE_ELEMENT, ELEMENT_TYPES["float32"]), *_sized(TYPE_SHAPE, dimensions)]
    return [*_sized(VALUE_NAME, [name.encode()]), *_sized(VALUE_TYPE, _sized(TYPE_TENSOR, tensor))]


def _number(number: int, value: int) -> bytes:
    return _varint(8 * number + VARINT) + _varint(value)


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
