"""Records straight from PulseAudio, or from PipeWire's stand-in for it.

Unlike PortAudio, libpulse can hold a stream to its source, and needs no thread: audio gathers in the socket while we
sleep. The process is short-lived and has one stream, so nothing is freed.
"""

import os
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_void_p, string_at
from sys import byteorder

from kws_runtime.audio.capture.recorder import BLOCK_SECONDS, PolledRecorder
from kws_runtime.audio.capture.routes import PulseRoute
from kws_runtime.errors import MicrophoneError

# From pulse/def.h and pulse/sample.h.
CONTEXT_READY, STREAM_READY = 4, 2  # earlier states lead to these, and later ones are ends
FIX_CHANNELS, DONT_MOVE, ADJUST_LATENCY = 0x100, 0x200, 0x2000
INT16 = 3 if byteorder == "little" else 4
SERVER_CHOOSES = 0xFFFFFFFF

# Audio that overflows the socket waits in the server, where it would look as if it had not been spoken yet.
SOCKET_BYTES, SOCKET_BLOCKS = 18000, 14  # what PipeWire's holds, with room to spare


class SampleSpec(Structure):
    _fields_ = (("format", c_int), ("rate", c_uint32), ("channels", c_uint8))


class NoServerError(MicrophoneError):
    pass


class PulseRecorder(PolledRecorder):
    """Starts a source with all of its own channels, which the server resamples to `sample_rate`."""

    def __init__(self, route: PulseRoute, sample_rate: int, backlog_seconds: float) -> None:
        super().__init__(backlog_seconds)
        self.sample_rate = sample_rate
        self._pulse = pulse = _load_library()
        self._loop = c_void_p(pulse.pa_mainloop_new())
        self._context = c_void_p(pulse.pa_context_new(c_void_p(pulse.pa_mainloop_get_api(self._loop)), b"kws"))
        pulse.pa_context_connect(self._context, route.server and os.fsencode(route.server), 0, None)
        while 0 < (state := pulse.pa_context_get_state(self._context)) < CONTEXT_READY:
            pulse.pa_mainloop_iterate(self._loop, True, None)
        if state != CONTEXT_READY:
            raise NoServerError(f"The sound server cannot be reached ({self._reason()}). Check that it is running.")
        self._stream, self.channels = self._open(route.source)
        self.source = self._current_source()
        block = round(sample_rate * BLOCK_SECONDS) * 2 * self.channels
        self._longest_sleep = BLOCK_SECONDS * min(SOCKET_BLOCKS, SOCKET_BYTES / block)

    def _open(self, source: str | None) -> tuple[c_void_p, int]:
        """A stream, and its channels. The server would move one whose source goes, so one that is named is held."""
        pulse, spec = self._pulse, SampleSpec(INT16, self.sample_rate, 1)
        stream = c_void_p(pulse.pa_stream_new(self._context, b"Keyword spotting", byref(spec), None))
        flags = FIX_CHANNELS | ADJUST_LATENCY | (DONT_MOVE if source else 0)
        pulse.pa_stream_connect_record(stream, source and os.fsencode(source), self._buffering(1), flags)
        while 0 < (state := pulse.pa_stream_get_state(stream)) < STREAM_READY:
            pulse.pa_mainloop_iterate(self._loop, True, None)
        if state != STREAM_READY:
            raise MicrophoneError(
                f"The sound server cannot record from {source or 'its default source'} ({self._reason()}). "
                "Choose a source from: pactl list short sources"
            )
        channels = pulse.pa_stream_get_sample_spec(stream).contents.channels
        pulse.pa_stream_set_buffer_attr(stream, self._buffering(channels), None, None)
        return stream, channels

    def _buffering(self, channels: int) -> object:
        """A pa_buffer_attr, whose last field is the bytes in a block."""
        return (c_uint32 * 5)(*[SERVER_CHOOSES] * 4, round(self.sample_rate * BLOCK_SECONDS) * 2 * channels)

    def _fetch(self, must_wait: bool) -> bytes:
        pulse, stream, data, size, blocks = self._pulse, self._stream, c_void_p(), c_size_t(), []
        if must_wait:
            pulse.pa_mainloop_prepare(self._loop, round(1e6 * self._longest_sleep))
            pulse.pa_mainloop_poll(self._loop)
            pulse.pa_mainloop_dispatch(self._loop)
        while pulse.pa_mainloop_iterate(self._loop, False, None) > 0:
            pass
        while (status := pulse.pa_stream_peek(stream, byref(data), byref(size))) == 0 and size.value:
            if data:
                blocks.append(string_at(data, size.value))
            else:
                self._overruns += 1
            pulse.pa_stream_drop(stream)
        if status != 0:
            self._is_over = True
        elif self._current_source() != self.source:
            self._follow_move()
        return b"".join(blocks)

    def _follow_move(self) -> None:
        """The default has changed. The server would mix other channels down to ours, so then we must start again."""
        self.source = self._current_source()
        trial, channels = self._open(self.source)
        self._pulse.pa_stream_disconnect(trial)
        self._is_over = channels != self.channels

    def _current_source(self) -> str:
        return os.fsdecode(self._pulse.pa_stream_get_device_name(self._stream) or b"")

    def _reason(self) -> str:
        return os.fsdecode(self._pulse.pa_strerror(self._pulse.pa_context_errno(self._context)))


def _load_library() -> CDLL:
    try:
        pulse = CDLL("libpulse.so.0")
    except OSError:
        raise NoServerError("That source needs PulseAudio or PipeWire. Choose another from: kws devices") from None
    for function in (pulse.pa_mainloop_new, pulse.pa_mainloop_get_api, pulse.pa_context_new, pulse.pa_stream_new):
        function.restype = c_void_p
    pulse.pa_strerror.restype = pulse.pa_stream_get_device_name.restype = c_char_p
    pulse.pa_stream_get_sample_spec.restype = POINTER(SampleSpec)
    return pulse
