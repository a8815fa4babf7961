"""Compiling the C library to WebAssembly, with the compiler in Zig's wheel."""

import os
import subprocess
from importlib import resources
from pathlib import Path
from tempfile import TemporaryDirectory

from kws_runtime.errors import ModelError

GLUE = Path(__file__).with_name("web") / "wasm"
# Nothing of Zig's or of a C library is linked in: those headers only declare.
ZIG_FLAGS = "-target wasm32-freestanding -mcpu generic+simd128 -OReleaseFast -fstrip -fno-entry -fno-compiler-rt"
HEADERS = ("wasm-wasi-musl", "generic-musl")
# As hosted C, sqrtf, memcpy and their like become instructions. Those of imports.h have to stay calls.
C_FLAGS = "-fhosted -fbuiltin -fno-math-errno -include imports.h -fno-builtin-expf -fno-builtin-logf -fno-builtin-tanhf"


def compiled(sources: dict[str, bytes]) -> bytes:
    zig = Path(str(resources.files("ziglang")))
    sources = sources | {path.name: path.read_bytes() for path in GLUE.iterdir()}
    command = [str(zig / "zig"), "build-exe", *ZIG_FLAGS.split(), "-femit-bin=model.wasm"]
    command += [part for name in HEADERS for part in ("-isystem", str(zig / "lib/libc/include" / name))]
    command += ["-cflags", *C_FLAGS.split(), "--", *sorted(name for name in sources if name.endswith(".c"))]
    with TemporaryDirectory() as folder:
        for name, content in sources.items():
            Path(folder, name).write_bytes(content)
        environment = os.environ | dict.fromkeys(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"], f"{folder}/cache")
        result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise ModelError(f"The C did not compile to WebAssembly, so nothing was written: {result.stderr[:1000]}")
        return Path(folder, "model.wasm").read_bytes()
