"""What the C around a graph needs to know of the detector."""

from kws_export.passes import legacy
from kws_export.targets import Job
from kws_runtime.detector import FLUSH_SECONDS
from kws_runtime.model.file import FORMAT_VERSION
from kws_runtime.steps import SAMPLE_RATE, STEP_LENGTH
from kws_runtime.trigger import END_LAG, OVERLAP


def settings(job: Job) -> dict[str, object]:
    detector = job.detector
    patience = dict(zip(detector.keywords, detector.rivalry.patience, strict=True))
    for each in detector.keyword_sets:
        patience |= dict.fromkeys(each.names, legacy.patience(each)) if each.model.is_legacy else {}
    return {
        "format_version": FORMAT_VERSION,
        "keywords": detector.keywords,
        "thresholds": detector.thresholds.tolist(),
        "sample_rate": SAMPLE_RATE,
        "frame_length": job.frame_length,
        "step_length": STEP_LENGTH,
        "flush_samples": round(FLUSH_SECONDS * SAMPLE_RATE),
        "patience": list(patience.values()),
        "ranks": detector.rivalry.ranks,
        "end_lag": END_LAG,
        "overlap": OVERLAP,
    }
