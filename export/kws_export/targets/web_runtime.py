"""The two files of onnxruntime-web that the page needs, from its npm package."""

import os
import tarfile
from pathlib import Path

import pooch

from kws_runtime.errors import KwsError

VERSION = "1.31.1"
SHA256 = "bdccdb9fbb9ab537247c0c734e9b1d2b1b338b4f2a09faa58f0dc1cfa27c312c"
ARCHIVE = f"onnxruntime-web-{VERSION}.tgz"
REGISTRY = "https://registry.npmjs.org"
# Renamed because some servers do not know .mjs as JavaScript.
FILES = {"dist/ort.wasm.bundle.min.mjs": "onnxruntime.js", "dist/ort-wasm-simd-threaded.wasm": "onnxruntime.wasm"}


def runtime_files(folder: Path | None) -> dict[str, bytes]:
    """From the package's `folder`, or else from the pinned release, which is downloaded once."""
    if folder is None:
        with tarfile.open(_downloaded()) as archive:
            members = ((FILES.get(member.name.removeprefix("package/")), member) for member in archive)
            return {name: file.read() for name, member in members if name and (file := archive.extractfile(member))}
    if missing := [source for source in FILES if not (folder / source).is_file()]:
        raise KwsError(f"{folder} has no {missing[0]}. Give the folder node_modules/onnxruntime-web, at {VERSION}.")
    return {name: (folder / source).read_bytes() for source, name in FILES.items()}


def cached_archive() -> Path:
    return Path(pooch.os_cache("kws"), ARCHIVE)


def _downloaded() -> Path:
    registry = os.environ.get("NPM_CONFIG_REGISTRY") or os.environ.get("npm_config_registry") or REGISTRY  # noqa: SIM112
    try:
        pooch.retrieve(f"{registry.rstrip('/')}/onnxruntime-web/-/{ARCHIVE}", SHA256, ARCHIVE, cached_archive().parent)
    except (OSError, ValueError) as error:
        reason = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise KwsError(
            f"onnxruntime-web could not be downloaded ({reason}). Get it with `npm install onnxruntime-web@{VERSION}`, "
            "and add --web-runtime node_modules/onnxruntime-web."
        ) from None
    return cached_archive()
