import numpy as np
import pytest

import kws
from kws_runtime.g2p import pronounce
from kws_runtime.keywords.set import Keyword, KeywordSet
from kws_runtime.model.checksum import UNSIGNED
from kws_runtime.model.file import BUNDLED, FORMAT_VERSION, load_model
from kws_runtime.phones import ENGLISH_PHONES, PHONES
from support import stored

SPEECH = stored.speech()
KEYWORD_FILES = [name for name in stored.EVENTS if not name.startswith("open")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return stored.unpack(tmp_path_factory.mktemp("stored"))


def detector_for(path, sensitivity=0.5):
    if path.name in KEYWORD_FILES:
        return kws.Detector(path, sensitivity=sensitivity)
    return kws.Detector(stored.OPEN_KEYWORDS, sensitivity=sensitivity, model=path)


def heard(detector, between=lambda: None, size=5000):
    events = []
    for first in range(0, len(SPEECH), size):
        events += detector.process(SPEECH[first : first + size])
        between()
    return events + detector.flush()


def assert_as_stored(events, name, sensitivity="0.5"):
    expected = stored.EVENTS[name][sensitivity]
    assert [[event.keyword, event.time] for event in events] == [event[:2] for event in expected]
    # Processors round int8 sums differently.
    assert [event.score for event in events] == pytest.approx([event[2] for event in expected], abs=0.02)


def test_both_old_formats_are_among_them(folder):
    assert [load_model(folder / f"open-{version}.onnx").version for version in (1, 2)] == [1, 2]


@pytest.mark.parametrize("sensitivity", ["0.5", "0.9"])
@pytest.mark.parametrize("name", stored.EVENTS)
def test_a_file_gives_the_events_that_it_gave(folder, name, sensitivity):
    assert_as_stored(heard(detector_for(folder / name, float(sensitivity))), name, sensitivity)


@pytest.mark.parametrize("name", KEYWORD_FILES)
def test_a_file_and_a_typed_phrase_do_not_disturb_each_other(folder, name):
    events, (typed,) = heard(kws.Detector(["hey computer", folder / name])), heard(kws.Detector("hey computer"))
    assert_as_stored([event for event in events if event != typed], name)
    assert typed in events


@pytest.mark.parametrize("name", ["float.onnx", "int8-360ms.onnx", "mirror.kws"])
def test_a_file_goes_on_as_before_while_other_keywords_come_and_go(folder, name):
    detector = kws.Detector(folder / name)
    others = iter(["good morning", "open sesame"] * len(SPEECH))
    assert_as_stored(heard(detector, lambda: detector.listen_for([folder / name, next(others)]), 7000), name)


@pytest.mark.slow
def test_models_with_39_and_54_phones_run_in_one_detector(folder):
    from kws_export.from_torch.open_model import open_model
    from kws_models.nn.config import ModelConfig
    from kws_models.nn.network import Network

    network = Network(ModelConfig(hidden=16, feed_forward=0, keyword_encoder=16))
    network.slope.fill_(0.1)  # so that the poor margins of random weights do not all score zero
    model = open_model(network, steps=0)
    assert (len(ENGLISH_PHONES), len(model.phones)) == (39, 54)
    # It is untrained, so it must not fire.
    spanish = KeywordSet.from_pronunciations(model, {Keyword("perro", 1.0): pronounce("es:el perro pequeño")})
    parts = [spanish, folder / "int8.onnx", "es:el perro pequeño"]
    scores, events = (detector := kws.Detector(parts)).track(SPEECH)
    alone = np.hstack([kws.Detector(part).scores(SPEECH)[: len(scores)] for part in parts])
    np.testing.assert_array_equal(scores, alone)
    assert scores[:, 0].std() > 0
    assert_as_stored(events + detector.flush(), "int8.onnx")


def test_a_phone_that_a_model_lacks_is_heard_as_the_nearest_english_one(folder):
    scores = kws.Detector(["/L A E T S O F/", "/L AA EY T S OW F/"], model=folder / "open-2.onnx").scores(SPEECH)
    assert "A" in PHONES and scores.std() > 0
    np.testing.assert_allclose(scores[:, 0], scores[:, 1], atol=1e-6)


def damaged_copies(content, count):
    """With a bit flipped, or a block zeroed, at both ends, in the checksum's own field, and at random places."""
    random = np.random.default_rng(0)
    marks = [content.rindex(mark) for mark in (b"sha256:", b"checksum", b"format_version")]
    near = [mark + offset for mark in marks for offset in range(0, 20, 2)]
    for place in [0, 1, len(content) - 1, *near, *random.integers(len(content), size=count)]:
        yield content[:place] + bytes([content[place] ^ 1 << random.integers(8)]) + content[place + 1 :]
    for place in [0, *marks, *random.integers(len(content), size=count)]:
        first = place // 512 * 512
        yield content[:first] + bytes(len(content[first : first + 512])) + content[first + 512 :]
    yield from (b"", content[7:], content[: len(content) // 2], content[:-1], content + content)


def test_any_damage_to_a_new_file_is_called_damage(tmp_path):
    content = (BUNDLED / "tiny.onnx").read_bytes()
    for index, copy in enumerate(set(damaged_copies(content, 15)) - {content}):
        (path := tmp_path / f"model-{index}.onnx").write_bytes(copy)
        with pytest.raises(kws.ModelError, match=rf"model-{index}\.onnx is damaged"):
            kws.Detector("hello", model=path)
        path.unlink()


def test_a_later_format_is_refused(tmp_path):
    import onnx

    from kws_runtime.model.checksum import signed

    model = onnx.load(BUNDLED / "tiny.onnx")
    changes = {"format_version": str(FORMAT_VERSION + 1), "checksum": UNSIGNED}
    onnx.helper.set_model_props(model, load_model("tiny").metadata | changes)
    (tmp_path / "later.onnx").write_bytes(signed(model.SerializeToString()))
    with pytest.raises(kws.ModelError, match="newer kws"):
        kws.Detector("hello", model=tmp_path / "later.onnx")
