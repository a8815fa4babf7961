"""Hardware that a test machine lacks, through a stand-in for sounddevice."""

from types import SimpleNamespace

import pytest

from kws_runtime.audio.capture import Recorder, choose_device, lasting_name
from kws_runtime.errors import MicrophoneError


def device(number, name, channels=2, sample_rate=44100, system="ALSA", is_default=False):
    return locals()


DEVICES = [
    device(0, "USB Audio: - (hw:1,0)"),
    device(2, "USB Audio: - (hw:2,0)"),
    device(3, "ReSpeaker 4 Mic Array: USB Audio (hw:3,0)", channels=6),
    device(5, "sysdefault"),
    device(6, "default", channels=32, is_default=True),
]


class PortAudioError(Exception):
    pass


def hardware(rates, channel_counts):
    def stream(samplerate, channels, **_):
        if samplerate not in rates or channels not in channel_counts:
            raise PortAudioError("Device unavailable")
        return SimpleNamespace(start=lambda: None)

    return SimpleNamespace(RawInputStream=stream, PortAudioError=PortAudioError)


@pytest.mark.parametrize(
    ("wanted", "number"), [(None, 6), (0, 0), ("2", 2), ("respeaker", 3), ("default", 6), ("hw:2,0", 2)]
)
def test_a_device_is_chosen_by_number_or_name(wanted, number):
    assert choose_device(DEVICES, wanted)["number"] == number


@pytest.mark.parametrize(("wanted", "message"), [("usb", "Several"), ("webcam", "No microphone"), (1, "No microphone")])
def test_a_doubtful_choice_lists_the_devices(wanted, message):
    with pytest.raises(MicrophoneError, match=rf"{message}.*3 \(ReSpeaker"):
        choose_device(DEVICES, wanted)


def test_one_microphone_under_several_systems_is_not_ambiguous():
    devices = [device(0, "Headset", system="WASAPI"), device(1, "Headset", system="MME", is_default=True)]
    assert choose_device(devices, "head")["number"] == 1


def test_a_replugged_device_is_found_again_but_never_its_twin():
    replugged = [device(1, "ReSpeaker 4 Mic Array: USB Audio (hw:4,0)"), device(3, "Webcam")]
    assert choose_device(replugged, lasting_name(DEVICES, DEVICES[2]))["number"] == 1
    with pytest.raises(MicrophoneError):
        choose_device(DEVICES[1:], lasting_name(DEVICES, DEVICES[0]))


@pytest.mark.parametrize(("rate", "channels"), [(44100, 1), (48000, 2), (16000, 6)])
def test_a_device_is_opened_in_the_one_format_that_it_offers(rate, channels):
    accepted = Recorder(1).open(hardware({rate}, {channels}), DEVICES[2], None)
    assert (accepted["sample_rate"], accepted["channels"]) == (rate, channels)


def test_a_busy_device_and_a_missing_channel_are_explained():
    with pytest.raises(MicrophoneError, match=r"Device unavailable.*Close any program"):
        Recorder(1).open(hardware((), ()), DEVICES[0], None)
    with pytest.raises(MicrophoneError, match="no channel 3"):
        Recorder(1).open(hardware({44100}, {2}), DEVICES[0], 3)
