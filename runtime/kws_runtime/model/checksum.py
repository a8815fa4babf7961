"""A model file's checksum: the SHA-256 of its own bytes, with zeros where the checksum stands."""

from hashlib import sha256

UNSIGNED = "sha256:" + 64 * "0"


def signed(content: bytes) -> bytes:
    """`content` has `UNSIGNED` as its metadata's checksum."""
    return content.replace(UNSIGNED.encode(), f"sha256:{sha256(content).hexdigest()}".encode())


def is_whole(content: bytes, checksum: str) -> bool:
    unsigned = content.replace(checksum.encode(), UNSIGNED.encode()) if checksum else content
    return checksum == f"sha256:{sha256(unsigned).hexdigest()}"
