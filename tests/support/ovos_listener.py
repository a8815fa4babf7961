"""Plays a WAV file through OpenVoiceOS's own listening loop, and prints the hotwords heard and their times as JSON.

Run it with a Python that has ovos-dinkum-listener. The other plugins are stand-ins.
"""

import json
import sys
import wave
from unittest import mock

from ovos_dinkum_listener.voice_loop.hotwords import HotwordContainer
from ovos_dinkum_listener.voice_loop.voice_loop import DinkumVoiceLoop


def read_chunk():
    if not (chunk := recording.readframes(2048)):
        loop.stop()
    return chunk


def note(_audio, hotword):
    heard.append([hotword["key_phrase"], recording.tell() / recording.getframerate()])


with wave.open(sys.argv[1]) as recording:
    heard, others = [], mock.MagicMock()
    others.transformers.transform.return_value = b"", {}
    others.stt.transcribe.return_value = []
    microphone = mock.Mock(read_chunk=read_chunk, seconds_per_chunk=2048 / recording.getframerate(), sample_width=2)
    loop = DinkumVoiceLoop(
        microphone, HotwordContainer(autoload=True), others.stt, None, others.vad, others.transformers
    )
    loop.listenword_audio_callback = loop.hotword_audio_callback = note
    loop.timeout_seconds = loop.timeout_seconds_with_silence = loop.confirmation_seconds = 0.1  # no command follows
    loop.start()
    loop.run()
print(json.dumps(heard))
