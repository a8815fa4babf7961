"""Errors that a user can act on. Each message names the cause and what to do."""


class KwsError(Exception):
    """The base of them all: the command line prints these without a traceback."""


class KeywordError(KwsError, ValueError):
    """A keyword, or a setting for one, cannot be used."""


class AudioError(KwsError, ValueError):
    """Samples or an audio file cannot be used."""


class ModelError(KwsError, ValueError):
    """A model, checkpoint or enrolment file cannot be used."""


class MicrophoneError(KwsError, OSError):
    """No microphone can be opened."""


class FileError(KwsError, OSError):
    """The system refuses to read or write a file."""

    def __str__(self) -> str:
        return str(self.args[0])
