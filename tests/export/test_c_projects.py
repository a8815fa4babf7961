"""The c target inside other people's projects."""

import json
import subprocess

import pytest
import yaml

from support.exports import export, speech
from support.speech import to_int16
from support.tools import require_programs

pytestmark = pytest.mark.slow
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(both CXX)
add_subdirectory({0}/plain plain)
add_subdirectory({0}/mirror mirror)
add_executable(both both.cpp)
target_compile_options(both PRIVATE -Wall -Wextra -pedantic -Werror)
target_link_libraries(both kws mirror_kws)
"""
BOTH = """
#include <cstdio>
#include "kws.h"
#include "mirror_kws.h"
static_assert(KWS_KEYWORDS == 1 && MIRROR_KWS_KEYWORDS == 2, "each has its own macros");
static kws_detector plain;
static mirror_kws_detector mirror;
int main() {
    kws_init(&plain, [](const kws_detection *d, void *) { puts(kws_keywords[d->keyword]); }, nullptr);
    mirror_kws_init(&mirror, [](const mirror_kws_detection *d, void *) { puts(mirror_kws_keywords[d->keyword]); }, 0);
    for (int16_t sample; fread(&sample, sizeof sample, 1, stdin);)
        kws_process(&plain, &sample, 1), mirror_kws_process(&mirror, &sample, 1);
}
"""
# As much of the ESP32's Arduino core as the sketch uses, with standard input for a microphone.
MOCK_CORE = """
#include <cstdio>
#include <cstdlib>
enum { I2S_MODE_STD, I2S_DATA_BIT_WIDTH_32BIT, I2S_SLOT_MODE_MONO, I2S_STD_SLOT_LEFT };
struct I2SClass {
    void setPins(int, int, int, int) {}
    bool begin(int, int rate, int, int, int) { return rate == 16000; }
    size_t readBytes(char *bytes, size_t size) { return fread(bytes, 1, size, stdin); }
};
struct { void begin(int) {} void println(const char *text) { puts(text); } } Serial;
void delay(int) { exit(1); }
void setup(), loop();
int main() { for (setup(); !feof(stdin);) loop(); }
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder, options = tmp_path_factory.mktemp("projects"), ["--model", "tiny", "-s", 0.7, "--target", "c"]
    export("hey computer", *options, "-o", folder / "plain")
    export("smart mirror", "lights off", *options, "--prefix", "mirror", "-o", folder / "mirror")
    return folder


def heard(program, samples):
    return subprocess.check_output(program, input=samples.tobytes()).decode().splitlines()


def test_cmake_links_two_exports_into_one_program_in_cpp(exports, tmp_path):
    require_programs("cmake", "make", "c++")
    (tmp_path / "CMakeLists.txt").write_text(PROJECT.format(exports.as_posix()))
    (tmp_path / "both.cpp").write_text(BOTH)
    subprocess.run(["cmake", "-B", "build"], cwd=tmp_path, check=True)
    subprocess.run(["cmake", "--build", "build"], cwd=tmp_path, check=True)
    assert heard(tmp_path / "build" / "both", to_int16(speech())) == ["hey computer", "smart mirror"]
    # A linker takes the first of two archives' equal names without a word.
    symbols = subprocess.check_output(["nm", "-gj", "--defined-only", tmp_path / "build/mirror/libmirror_kws.a"])
    assert all(name.startswith(b"mirror_kws") for name in symbols.split())


def test_the_sketch_hears_with_only_src_built(exports, tmp_path):
    require_programs("cc", "c++")
    source, sketch = exports / "mirror" / "src", exports / "mirror/examples/I2sMicrophone/I2sMicrophone.ino"
    (tmp_path / "ESP_I2S.h").write_text(MOCK_CORE)
    subprocess.run(["cc", "-c", *source.glob("*.c")], cwd=tmp_path, check=True)
    subprocess.run(["c++", "-I.", "-I", source, *tmp_path.glob("*.o"), "-x", "c++", sketch], cwd=tmp_path, check=True)
    assert heard(tmp_path / "a.out", to_int16(speech()).astype("<i4") << 16) == ["smart mirror"]


@pytest.mark.parametrize(("name", "library"), [("plain", "kws"), ("mirror", "mirror_kws")])
def test_the_manifests_name_the_library_and_its_header(exports, name, library):
    folder = exports / name
    platformio = json.loads((folder / "library.json").read_text())
    arduino = dict(line.split("=", 1) for line in (folder / "library.properties").read_text().splitlines())
    zephyr, idf = (yaml.safe_load((folder / file).read_text()) for file in ("zephyr/module.yml", "idf_component.yml"))
    assert platformio["name"] == arduino["name"] == zephyr["name"] == library
    assert platformio["version"] == arduino["version"] == idf["version"]
    assert platformio["headers"] == arduino["includes"] and (folder / "src" / arduino["includes"]).is_file()
    assert (folder / zephyr["build"]["cmake"] / "CMakeLists.txt").is_file()


@pytest.mark.parametrize(
    ("target", "prefix"), [*(("c", bad) for bad in ("../up", "1st", "a b", "Door", "a\n", "x" * 17)), ("web", "door")]
)
def test_a_prefix_that_cannot_be_used_is_refused(tmp_path, target, prefix):
    assert "--prefix" in export("lights off", "--target", target, "--prefix", prefix, "-o", tmp_path, succeeds=False)
    assert not any(tmp_path.iterdir())
