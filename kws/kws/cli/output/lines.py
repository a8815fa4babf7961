"""One line of output for each detection."""

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kws_runtime.detection import Detection


def format_detection(detection: "Detection", as_json: bool, file: str | None = None) -> str:
    """JSON, or the tab-separated file, time, keyword and score."""
    keyword, time, score = detection
    if as_json:
        event = {"keyword": keyword, "time": round(float(time), 3), "score": round(float(score), 4)}
        event |= {"start": round(float(detection.start), 3), "end": round(float(detection.end), 3)}
        return json.dumps(event if file is None else {"file": file} | event)
    fields = [f"{time:.2f}", printable(keyword), f"{score:.2f}"]
    return "\t".join(fields if file is None else [printable(file), *fields])


def format_label(detection: "Detection") -> str:
    """A label for Audacity that spans the phrase."""
    return f"{detection.start:.6f}\t{detection.end:.6f}\t{printable(detection.keyword)}"


def printable(text: str) -> str:
    """Escape tabs, line ends, terminal codes and undecodable bytes, which names can hold."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
