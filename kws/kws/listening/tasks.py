"""Work that waits for audio, written once for plain code and for asyncio."""

from collections.abc import AsyncIterator, Generator, Iterator
from typing import TypeVar

T = TypeVar("T")
Task = Generator[None, None, T]  # it yields after each short wait, so cancelling is quick


def finish(task: Task[T]) -> T:
    while not (result := _step(task)):
        pass
    return result[0]


async def finish_in_thread(task: Task[T]) -> T:
    import asyncio

    while not (result := await asyncio.to_thread(_step, task)):
        pass
    return result[0]


async def in_thread(items: Iterator[T]) -> AsyncIterator[T]:
    import asyncio

    while (item := await asyncio.to_thread(lambda: next(items, None))) is not None:
        yield item


def _step(task: Task[T]) -> list[T]:
    """The result, once there is one."""
    try:
        next(task)
    except StopIteration as stop:
        return [stop.value]
    return []
