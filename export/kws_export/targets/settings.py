"""What the C and JavaScript around a graph need to know of the detector."""

from kws_export.targets import Job
from kws_runtime.detector import FLUSH_SECONDS
from kws_runtime.model.file import FORMAT_VERSION
from kws_runtime.trigger import Trigger


def settings(job: Job) -> dict[str, object]:
    detector = job.detector
    trigger = Trigger(detector.keywords, detector.thresholds, detector.frame_seconds)
    return {
        "format_version": FORMAT_VERSION,
        "keywords": detector.keywords,
        "thresholds": detector.thresholds.tolist(),
        "sample_rate": job.sample_rate,
        "frame_length": job.frame_length,
        "flush_samples": int(FLUSH_SECONDS * job.sample_rate),
        # Read from a trigger, so that seconds are rounded to frames in one place.
        "patience_frames": trigger._patience,
        "sure_score": trigger._sure_score,
        "rest_frames": trigger._rest,
        "others_rest_frames": trigger._others_rest,
    }
