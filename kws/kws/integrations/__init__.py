"""Thin layers that put the detector inside other assistants."""
