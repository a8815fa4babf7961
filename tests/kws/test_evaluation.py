"""The parts of the measure, against plain statements of them."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from kws.evaluation.alarms import Alarms, event_times
from kws.evaluation.dataset import Dataset
from kws.evaluation.endpoint import Sounds
from kws.evaluation.intervals import count_interval, mean_rate_interval
from kws.evaluation.measure import allowed_false_alarms
from kws.evaluation.playing import Recording, ScoredGroup
from kws_runtime.errors import KwsError


def plain_count(scores, threshold):
    times = event_times(scores, threshold)
    return int((np.diff(times, prepend=-9) >= 1 - 1e-6).sum())


def alarms_of(scores, capacity=10_000, own_threshold=0.5):
    alarms = Alarms(own_threshold, capacity)
    for block in np.array_split(scores, 7):
        alarms.add(block)
    return alarms


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 10_000), st.sampled_from([10, 30, 100]))
def test_sweep_agrees_with_replaying_the_whole_stream(seed, sparseness):
    scores = (np.random.default_rng(seed).random(1800) ** sparseness).round(2).astype(np.float32)
    alarms = alarms_of(scores)
    assert alarms.count(0.5) == plain_count(scores, 0.5)
    for allowed, threshold in enumerate(alarms.lowest_thresholds(range(6))):
        assert plain_count(scores, threshold) <= allowed
        assert plain_count(scores, scores[scores < threshold].max()) > allowed


def test_threshold_is_the_peak_of_the_first_alarm_too_many():
    scores = np.zeros(1000, np.float32)
    scores[[100, 101, 103, 300, 500, 700]] = 0.9, 0.8, 0.85, 0.7, 0.6, 0.4
    assert alarms_of(scores).lowest_thresholds([0, 1, 2, 9]) == pytest.approx([0.9, 0.7, 0.6, 0])


def test_a_threshold_so_low_that_it_fires_once_and_never_falls_is_not_chosen():
    scores = np.full(600, 0.01, np.float32)
    scores[::50] = np.linspace(0.9, 0.3, 12)
    assert plain_count(scores, 0) == 1
    assert alarms_of(scores).lowest_thresholds([2]) == [scores[100]]


def test_the_search_stops_at_the_score_of_steady_sound():
    scores = np.full(30_000, 0.01, np.float32)
    assert alarms_of(scores, capacity=len(scores)).lowest_thresholds([0, 2]) == [scores[0]] * 2


def test_keeping_only_the_highest_steps_changes_nothing():
    scores = np.random.default_rng(0).random(60_000).astype(np.float32) ** 120
    few, every = alarms_of(scores, capacity=50), alarms_of(scores, capacity=len(scores))
    assert few.lowest_thresholds([0, 2, 20]) == every.lowest_thresholds([0, 2, 20])
    assert few.count(0.5) == plain_count(scores, 0.5) > 50


@pytest.mark.parametrize(
    ("rate", "hours", "allowed"),
    [(0.37, 5.4, 2), (0.37, 5.41, 2), (0.37, 5, 1), (0.1, 30, 3), (1, 100, 100), (0, 9, 0)],
)
def test_allowed_false_alarms(rate, hours, allowed):
    assert allowed_false_alarms(rate, hours) == allowed


def test_an_event_belongs_to_the_recording_in_which_it_fires():
    scores = np.zeros(210, np.float32)
    scores[[59, 183]] = 0.9  # the first peaks in one recording and fires in the next; the second is after the end
    recordings = [Recording(Path(), start, start + 2.4, None) for start in (0, 2.4, 4.8)]
    first, second, last = ScoredGroup(recordings, scores).first_events(0.5)
    assert np.isnan(first) and 2.4 < second < 3 and last == pytest.approx(7.2)


@pytest.mark.parametrize(("misses", "size"), [(0, 10), (3, 130), (65, 130), (1, 1)])
def test_miss_interval_is_wilsons(misses, size):
    expected = stats.binomtest(misses, size).proportion_ci(method="wilson")
    assert mean_rate_interval(misses / size, [size]) == pytest.approx(tuple(expected), abs=1e-6)
    assert mean_rate_interval(0.2, [size] * 5) == pytest.approx(mean_rate_interval(0.2, [5 * size]))


@pytest.mark.parametrize("count", [0, 1, 2, 10, 500])
def test_count_interval_is_near_the_exact_one(count):
    exact = stats.gamma.ppf(0.025, count) if count else 0, stats.gamma.ppf(0.975, count + 1)
    assert count_interval(count) == pytest.approx(exact, abs=0.03)


def sounds_of(*spans, noise=1e-4):
    random = np.random.default_rng(0)
    samples = random.normal(0, noise, 64_000)
    for start, end in spans:
        samples[int(start * 16000) : int(end * 16000)] += random.normal(0, 0.1, int(end * 16000) - int(start * 16000))
    return Sounds.find(samples)


@pytest.mark.parametrize("later", [(2.5, 2.52), (1.85, 3.9), (2.5, 4)], ids=["click", "near noise", "far noise"])
@pytest.mark.parametrize("noise", [0, 1e-4])
def test_delay_spans_pauses_and_ignores_later_sounds(later, noise):
    assert sounds_of((0.5, 0.9), (1, 1.5), later, noise=noise).delay(1.9) == pytest.approx(0.4)


def test_there_is_no_delay_where_the_end_cannot_be_told():
    assert sounds_of((0.5, 1.5), noise=0.03).delay(1.7) is None
    assert sounds_of((0.5, 1.5), (1.6, 3)).delay(1.7) is None
    assert Sounds.find(np.zeros(100)).delay(1) is Sounds.find(np.zeros(16000)).delay(1) is None


def test_only_a_recording_that_stops_soon_is_lengthened():
    assert sounds_of((0.5, 1.5)).missing_tail == 0
    assert sounds_of((2.5, 3.7)).missing_tail == pytest.approx(0.5)


def dataset_of(root, *files, background=()):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return Dataset.find([root], [root / name for name in background])


def counts(groups):
    return {group: len(paths) for group, paths in groups.items()}


def test_phrases_and_conditions_come_from_folder_names(tmp_path):
    files = "near/lights-on/a.wav", "near/lights-on/b.wav", "far/Lights_On/a.wav", "far/what's-up/a.wav"
    dataset = dataset_of(tmp_path, *files, "Background/radio/b.wav", "near/notes.txt")
    assert dataset.phrases() == ["Lights On", "what's up"]
    assert dataset.background == [tmp_path / "Background/radio/b.wav"]
    assert counts(dataset.groups(["lights on!", "other"])) == {("lights on!", "near"): 2, ("lights on!", "far"): 1}


def test_speakers_folders_under_a_phrase_are_played_together(tmp_path):
    dataset = dataset_of(tmp_path / "set", "lights-on/1/a.wav", "lights-on/2/a.wav", "stop/1/a.wav")
    assert counts(dataset.groups(["lights on"])) == {("lights on", "set"): 2}


def test_background_inside_the_folder_is_never_a_recording(tmp_path):
    dataset = dataset_of(tmp_path / "mine", "a.wav", "radio/b.wav", "background/c.wav", background=["radio"])
    assert counts(dataset.groups(["lights on"])) == {("lights on", "mine"): 1}
    assert dataset.background == [tmp_path / "mine/radio/b.wav"]


def test_other_phrases_recordings_are_not_taken_for_a_misspelt_keyword(tmp_path):
    with pytest.raises(KwsError, match="is named for 'light on'"):
        dataset_of(tmp_path, "lights-on/a.wav", "stop/a.wav").groups(["light on"])
