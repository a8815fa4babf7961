"""Hardware that a test machine lacks, through a stand-in for sounddevice."""

from types import SimpleNamespace

import numpy as np
import pytest

from kws_runtime.audio.capture.devices import choose_device, find_again, identity
from kws_runtime.audio.capture.portaudio import CallbackRecorder
from kws_runtime.audio.capture.protocol import HEADER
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
    def stream(samplerate, channels, **options):
        if samplerate not in rates or channels not in channel_counts:
            raise PortAudioError("Device unavailable")
        driver.options = options
        return SimpleNamespace(start=lambda: None)

    driver = SimpleNamespace(RawInputStream=stream, PortAudioError=PortAudioError)
    return driver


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
    assert find_again(replugged, identity(DEVICES, DEVICES[2]))["number"] == 1
    with pytest.raises(MicrophoneError):
        find_again(DEVICES[1:], identity(DEVICES, DEVICES[0]))


def test_a_device_that_is_away_is_not_mistaken_for_one_with_a_longer_name_or_its_number():
    with pytest.raises(MicrophoneError):
        find_again(DEVICES[:4], identity(DEVICES, DEVICES[4]))  # "default" is a part of "sysdefault"
    twins = [device(0, "Headset"), device(1, "Headset")]
    assert find_again(twins, identity(twins, twins[1])) is twins[1]
    with pytest.raises(MicrophoneError):
        find_again([twins[0], device(1, "Webcam")], identity(twins, twins[1]))


@pytest.mark.parametrize(("rate", "channels"), [(44100, 1), (48000, 2), (16000, 6)])
def test_a_device_is_opened_in_the_one_format_that_it_offers(rate, channels):
    accepted = CallbackRecorder(hardware({rate}, {channels}), DEVICES[2], None, 1)
    assert (accepted.sample_rate, accepted.channels) == (rate, channels)


def test_a_busy_device_and_a_missing_channel_are_explained():
    with pytest.raises(MicrophoneError, match=r"Device unavailable.*Close any program"):
        CallbackRecorder(hardware((), ()), DEVICES[0], None, 1)
    with pytest.raises(MicrophoneError, match="no channel 3"):
        CallbackRecorder(hardware({44100}, {2}), DEVICES[0], 3, 1)


@pytest.mark.parametrize("seed", range(5))
def test_every_sample_is_handed_over_in_order_or_counted_as_dropped(seed):
    random, driver = np.random.default_rng(seed), hardware({16000}, {2})
    recorder, recorded, position = CallbackRecorder(driver, DEVICES[0], None, 0.5), 0, 0
    for blocks in random.integers(1, 120, 30):
        for _ in range(blocks):  # each pair of samples holds its own position
            block = np.arange(recorded, recorded := recorded + 320, dtype=np.int32)
            driver.options["callback"](block.tobytes(), 320, None, SimpleNamespace(input_overflow=False))
        answer = recorder.take(0.2)
        dropped_seconds, _, size = HEADER.unpack_from(answer)
        assert size / 4 == min(320 * blocks, 0.8 * 16000)
        position += round(dropped_seconds * 16000)
        np.testing.assert_array_equal(np.frombuffer(answer[HEADER.size :], np.int32), range(position, recorded))
        position = recorded
