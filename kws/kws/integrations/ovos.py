"""The OpenVoiceOS wake-word plugin, `ovos-ww-plugin-kws`."""

from typing import Any

from ovos_config import Configuration
from ovos_plugin_manager.templates.hotwords import HotWordEngine
from ovos_utils.log import LOG

from kws_runtime.detector import Detector
from kws_runtime.errors import KeywordError
from kws_runtime.g2p import language_tag
from kws_runtime.sensitivity import DEFAULT_SENSITIVITY
from kws_runtime.steps import SAMPLE_RATE


class KwsHotWordEngine(HotWordEngine):
    """Listens for the hotword's own name, unless its configuration gives a `phrase`."""

    def __init__(self, key_phrase: str, config: dict[str, Any] | None = None) -> None:
        super().__init__(key_phrase, config)
        system = Configuration()
        self._detector = Detector(
            self.config.get("phrase", self.key_phrase.replace("_", " ")),
            system.get("listener", {}).get("sample_rate", SAMPLE_RATE),
            self.config.get("sensitivity", DEFAULT_SENSITIVITY),
            self.config.get("model", "default"),
            self.config.get("lang") or _typeable(system.get("lang")),
        )
        self._is_found = False
        for advice in self._detector.advice:
            LOG.warning(advice)

    def update(self, chunk: bytes) -> None:
        if self._detector.process(chunk):
            self._is_found = True

    def found_wake_word(self) -> bool:
        is_found, self._is_found = self._is_found, False
        return is_found

    def reset(self) -> None:
        self._detector.reset()
        self._is_found = False


def _typeable(language: str) -> str:
    """An assistant in another language can still wake to an English phrase or a keyword file."""
    try:
        return language_tag(language)
    except KeywordError:
        return "en"
