"""Checking the samples that a program hands to a detector."""

from typing import Any

import numpy as np

from kws_runtime.errors import AudioError

INT16, FLOAT32 = np.dtype(np.int16), np.dtype(np.float32)
# Decoders and filters overshoot ±1 a little; nothing but a wrong scale gets this far.
LARGEST_FLOAT = 8.0


def checked(samples: Any) -> np.ndarray:
    """One channel as int16, or as finite float32 on the scale ±1."""
    if isinstance(samples, (bytes, bytearray)) or (type(samples) is memoryview and _is_of_bytes(samples)):
        if len(samples) % 2:
            raise AudioError("Bytes must be whole 16-bit samples, and this many is odd. Pass an even number.")
        return np.frombuffer(samples, "<i2")
    try:
        array = np.asarray(samples)
    except ValueError:
        raise AudioError("Samples must be one channel, not lists of different lengths. Join them first.") from None
    if array.ndim == 0:
        raise AudioError(f"Samples must be an array, not {type(samples).__name__}. For a file, use kws.read_audio.")
    if array.ndim != 1:
        if array.ndim != 2 or 1 not in array.shape:
            raise AudioError(f"Samples must be one channel, not of shape {array.shape}. Pick or mix the channels.")
        array = array.ravel()
    if array.dtype is INT16:
        return array
    if array.dtype.kind == "f":
        return _checked_floats(array)
    # Lists of Python integers arrive as int64.
    may_be_int16 = array.dtype.kind == "i" and (array.itemsize == 2 or isinstance(samples, list | tuple))
    if may_be_int16 and np.array_equal(narrowed := array.astype(INT16), array):
        return narrowed
    raise AudioError(f"Samples must be int16, or floats from -1 to 1, not {array.dtype}. Convert them first.")


def _is_of_bytes(view: memoryview) -> bool:
    """A view of a uint8 array holds 8-bit samples, which must not be read in pairs."""
    return view.format == "B" and view.ndim == 1 and view.contiguous and not isinstance(view.obj, np.ndarray)


def _checked_floats(array: np.ndarray) -> np.ndarray:
    # One product clears nearly all audio: no sample can be larger than the root of the energy.
    if not np.vdot(array, array) <= LARGEST_FLOAT**2:
        peak = max(array.max(), -array.min())
        if not np.isfinite(peak):
            raise AudioError("The samples hold NaN or infinity. Check the code that made them.")
        if peak > LARGEST_FLOAT:
            raise AudioError(
                f"Float samples must be from -1 to 1, and these reach {peak:.6g}. Divide by 32768, or pass int16."
            )
    return array if array.dtype is FLOAT32 else array.astype(FLOAT32)
