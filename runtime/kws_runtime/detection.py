"""What a detector reports."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class _Event(NamedTuple):
    keyword: str
    time: float  # seconds of audio since the start or the last reset, at the moment of firing
    score: float  # the highest until then


class Detection(_Event):
    """Unpacks as `keyword, time, score`. `start` and `end` are the seconds between which the phrase itself lies."""

    start: float
    end: float

    def __new__(
        cls, keyword: str, time: float, score: float, start: float | None = None, end: float | None = None
    ) -> "Detection":
        detection = super().__new__(cls, keyword, time, score)
        detection.end = min(time if end is None else end, time)
        detection.start = min(time if start is None else start, detection.end)
        return detection

    def moved(self, seconds: float, latest: float = float("inf")) -> "Detection":
        """The same event this much later, but with no time after `latest`."""
        time, start, end = (min(round(each + seconds, 6), latest) for each in (self.time, self.start, self.end))
        return Detection(self.keyword, time, self.score, start, end)

    @classmethod
    def _make(cls, iterable: Iterable[Any]) -> "Detection":  # type: ignore[override]
        return cls(*iterable)

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | {"start": self.start, "end": self.end}

    def _replace(self, **changes: Any) -> "Detection":
        return Detection(**self._asdict() | changes)

    def __repr__(self) -> str:
        return f"Detection({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"
