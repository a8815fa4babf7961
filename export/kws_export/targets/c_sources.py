"""The C library as the few files that another target builds on."""

import re
from pathlib import Path

HEADER = "kws.h"


def library_sources(exported: dict[Path, bytes], folder: Path) -> dict[str, bytes]:
    """From the `c` target's files: the public header and the library's `.c` files, which include no other of them."""
    files = {path.name: content for path, content in exported.items() if path.parent == folder}

    def whole(name: str) -> bytes:
        return re.sub(rb'(?m)^#include "([\w.]+)"', included, files[name])

    def included(line: re.Match[bytes]) -> bytes:
        name = line[1].decode()
        return whole(name) if name in files and name != HEADER else line[0]

    return {name: whole(name) for name in files if name == HEADER or re.fullmatch(r"kws\w*\.c", name)}
