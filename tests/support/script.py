"""A stand-in for a microphone."""

import numpy as np


class Script:
    """A microphone that gives each part in blocks, has a gap for each None, and then closes."""

    def __init__(self, *parts):
        self.blocks = [
            b for part in parts for b in ([None] if part is None else np.array_split(part, len(part) // 700))
        ]
        self.is_connected, self.is_closed = True, False

    def read(self, wanted):
        self.is_closed = not self.blocks
        return self.blocks.pop(0) if self.blocks else None

    def close(self):
        self.is_closed = True
