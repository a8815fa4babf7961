"""Reads audio as a pipe gives it, and as far as it can be read."""

import io

import numpy as np

from kws_runtime.audio.files import stream_audio
from kws_runtime.errors import AudioError


class Pipe(io.RawIOBase):
    """Cannot seek, and hands over `piece` bytes at most."""

    def __init__(self, data, piece):
        self.data, self.piece = io.BytesIO(data), piece

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[: self.piece])


def piped(data, piece=4001):
    return io.BufferedReader(Pipe(data, piece))


def read_what_there_is(source, **options):
    blocks, message = [np.zeros(0)], None
    try:
        for block in stream_audio(source, **options):
            blocks.append(block)
    except AudioError as error:
        message = str(error)
    return np.concatenate(blocks), message
