import signal
import sys

import pytest

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def exact_floats():
    """The training commands flush denormals to zero, which must not outlast a test that runs one in this process."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def tiny_sources(tmp_path_factory):
    """A manifest of 40 synthesised sentences, and a folder of noise."""
    from support.corpus import make_sources

    return make_sources(tmp_path_factory.mktemp("sources"))


@pytest.fixture(scope="session")
def tiny_corpus(tiny_sources, tmp_path_factory):
    """The folder of a corpus prepared from them. Tests must not change it."""
    from support.commands import run_kws

    manifest, noise = tiny_sources
    folder = tmp_path_factory.mktemp("prepared") / "corpus"
    result = run_kws("corpus", manifest, "--noise", noise, "-o", folder, "--jobs", 1)
    assert result.returncode == 0, result.stderr
    return folder
