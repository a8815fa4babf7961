"""`kws corpus` from end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from kws_models.checkpoint import load_network
from kws_models.corpus import aligner, espeak, prepare
from kws_models.corpus.downloads import DOWNLOADS, download
from kws_models.corpus.layouts import base_language, read_source
from kws_models.corpus.split import with_both_sides
from kws_models.corpus.store import Corpus, Recording
from kws_models.nn.widening import with_phones
from kws_runtime.audio.files import find_audio
from kws_runtime.errors import KwsError
from kws_runtime.phones import PHONES

VIEWS = 4
# PocketSphinx is slow, and a first aligner needs only a few hours.
SPHINX_HOURS = 3


@dataclass
class Prepared:
    corpus: Corpus
    problems: list[str] = field(default_factory=list)  # one for each file that was left out
    without_text: int = 0


def build_corpus(
    folder: Path,
    sources: Sequence[str],
    noise: Sequence[Path] = (),
    aligner_name: str = "aligner",
    realign: bool = False,
    transcribe: bool = False,
    views: int = VIEWS,
    jobs: int = 1,
    rooms: Sequence[Path] = (),
    language: str | None = None,
) -> Prepared:
    """Add to the corpus in `folder` whatever it lacks. A source is a folder, a manifest or a download's name."""
    network = None if aligner_name == "sphinx" else with_phones(load_network(aligner_name), PHONES)
    recordings = [recording for source in sources for recording in read_source(_local(source, folder))]
    if language:
        code = base_language(language, "--language")
        recordings = [replace(each, language=code) if each.language == "en" else each for each in recordings]
    for other in {recording.language for recording in recordings} - {"en"}:
        espeak.pronunciations(["a"], other)  # fails now, and not after hours of features
    built = Prepared(Corpus.open_or_create(folder, views))
    corpus = built.corpus
    try:
        lock = FileLock(folder / "lock").acquire(blocking=False)
    except Timeout:
        raise KwsError(f"Another `kws corpus` is writing to {folder}. Wait for it to finish.") from None
    with lock:
        corpus.write_header()
        if transcribe:
            recordings = prepare.with_transcripts(corpus, recordings)
        spoken = [recording for recording in recordings if recording.text]
        built.without_text = len(recordings) - len(spoken)
        built.problems += prepare.add_features(corpus.speech, spoken, jobs, find_audio(rooms))
        corpus.speech.relabel(with_both_sides(corpus.speech.recordings))
        sounds = [Recording(str(path.resolve())) for path in find_audio(noise)]
        built.problems += prepare.add_features(corpus.noise, sounds, jobs)
        if realign:
            corpus.forget_alignment()
        if network:
            prepare.add_alignments(corpus, partial(aligner.align, network))
        else:
            from kws_models.corpus import sphinx

            every = max(round(corpus.speech.hours / SPHINX_HOURS), 1)
            prepare.add_alignments(corpus, lambda batch, _: sphinx.align(batch, every))
    return built


def _local(source: str, folder: Path) -> Path:
    return download(source, folder / "downloads") if source in DOWNLOADS and not Path(source).exists() else Path(source)
