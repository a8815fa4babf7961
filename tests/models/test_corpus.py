import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from kws_models.corpus import downloads
from kws_models.corpus.build import build_corpus
from kws_models.corpus.layouts import read_source
from kws_models.corpus.split import percentile
from kws_models.corpus.store import PHONE, STARTS, UNUSABLE, WORD_START, Corpus
from kws_models.corpus.viterbi import force_align
from kws_models.nn.units import half_units, phone_heads
from kws_runtime.errors import KwsError
from kws_runtime.phones import PHONES
from support.speech import clip_path


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def found(source):
    return [(item.path.rpartition("/")[2], item.text, item.speaker.rpartition("/")[2]) for item in read_source(source)]


TABLE = "client_id\tpath\tsentence\n"
LAYOUTS = {
    "librispeech": (
        {"dev/84/1/84-1-0000.flac": "", "dev/84/1/84-1.trans.txt": "84-1-0000 GO ON\n"},
        [("84-1-0000.flac", "GO ON", "84")],
    ),
    "mls": (
        {
            "mls_german/dev/transcripts.txt": "10_2_000000\tgeh weiter\n",
            "mls_german/train/transcripts.txt": "7_3_000001\tlicht an\n",
            **dict.fromkeys(
                ["mls_german/dev/audio/10/2/10_2_000000.flac", "mls_german/train/audio/7/3/7_3_000001.opus"], ""
            ),
        },
        [("10_2_000000.flac", "geh weiter", "10"), ("7_3_000001.opus", "licht an", "7")],
    ),
    "common-voice": (
        {
            "en/validated.tsv": TABLE + 'c1\ta.mp3\tHe said "go.\nc1\tabsent.mp3\tNo.\n',
            "en/invalidated.tsv": TABLE + "c2\tb.mp3\tWrong.\n",
            **dict.fromkeys(["en/clips/a.mp3", "en/clips/b.mp3", "en/clips/c.mp3"], ""),
        },
        [("a.mp3", 'He said "go.', "c1"), ("c.mp3", "", "")],
    ),
    "speech-commands": (
        # 022cd682 is one of the official test speakers.
        dict.fromkeys(["up/0132a06d_nohash_0.wav", "up/022cd682_nohash_0.wav", "up/._0132a06d_nohash_0.wav"], ""),
        [("0132a06d_nohash_0.wav", "up", "0132a06d")],
    ),
    "kaldi": (
        {"train/wav.scp": "u1\tWAVE/u1.WAV\n", "train/text": "u1\tWE GO\n", "train/utt2spk": "u1 s1\n"},
        [("u1.WAV", "WE GO", "s1")],
    ),
    "sphinx": (
        {"etc/an4.fileids": "all/fash/an1\n", "etc/an4.transcription": "<s> YES </s> (an1)\n"},
        [("an1.wav", "YES", "fash")],
    ),
    "festvox": ({"slt/etc/txt.done.data": '( a1 "Go on." )\n', "slt/wav/a1.wav": ""}, [("a1.wav", "Go on.", "slt")]),
    "text beside audio": ({"a.wav": "", "a.txt": "Go on\n"}, [("a.wav", "Go on", "")]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, tmp_path):
    files, expected = LAYOUTS[layout]
    assert found(write(tmp_path, files)) == expected


@pytest.mark.parametrize(
    "saved",
    [
        "audio\ttext\tspeaker\nclips/a.wav\tyes, café\ts1\n",
        '\ufeffAudio,Text,Speaker\r\nclips\\a.wav,"yes, café",s1\r\n,,\r\n',
        "My recordings;;\n\naudio; text; speaker\nclips/a.wav; yes, café; s1\n",
        'speaker\taudio\ttext\r\ns1\tclips/a.wav\t"yes, café"\r\n'.encode("utf-16"),
    ],
)
def test_manifests_as_people_save_them(saved, tmp_path):
    assert found(write(tmp_path, {"list.csv": saved}) / "list.csv") == [("a.wav", "yes, café", "s1")]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [("a.wav,yes\n", "header"), ("audio,text\na.wav,yes, please\n", "line 2"), (b"\xff\x00", "UTF-8")],
)
def test_unclear_manifests_are_refused(saved, cause, tmp_path):
    with pytest.raises(KwsError, match=cause):
        read_source(write(tmp_path, {"list.csv": saved}) / "list.csv")


@pytest.mark.parametrize(
    ("rows", "stray"), [(1000, [11]), (9000, [11]), (1000, [11, 500]), (1000, [11, 12]), (11, [11])], ids=str
)
def test_a_stray_quotation_mark_names_its_line(rows, stray, tmp_path):
    lines = ["audio,text", *(f"{n}.wav,{chr(34) * (n in stray)}go on and on" for n in range(2, rows + 1))]
    with pytest.raises(KwsError, match="line 11, has a quotation mark"):
        read_source(write(tmp_path, {"a.csv": "\n".join(lines)}) / "a.csv")


def test_a_quoted_cell_may_hold_a_line_break(tmp_path):
    write(tmp_path, {"a.csv": 'audio,text\na.wav,"go\non, then"\nb.wav,"Stop" she said'})
    assert found(tmp_path / "a.csv") == [("a.wav", "go\non, then", ""), ("b.wav", "Stop she said", "")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"wav.scp": "talk talk.wav", "segments": "u1 talk 0 2", "text": "u1 go"}, "segments divides"),
        ({"dev/transcripts.txt": "1_2_3\tgo", "dev/audio/1/2/1_2_3.flac": ""}, "such as mls_german"),
    ],
    ids=["segments", "unnamed"],
)
def test_a_layout_that_would_be_misread_is_refused(files, message, tmp_path):
    with pytest.raises(KwsError, match=message):
        read_source(write(tmp_path, files))


def test_each_source_gives_its_language(tmp_path):
    files = {
        "cv/validated.tsv": "client_id\tpath\tsentence\tlocale\nc1\ta.mp3\tOlá.\tpt-BR\n",
        **dict.fromkeys(["cv/clips/a.mp3", "cv/clips/b.mp3", "mls_polish_opus/dev/audio/1/2/1_2_3.opus"], ""),
        "mls_polish_opus/dev/transcripts.txt": "1_2_3\ttak",
        "mls_polish_opus/metainfo.txt": " SPEAKER | GENDER | PARTITION\n   1   |   F   | dev\n",
        "a.csv": "audio,text,language\na.wav,sí,ES_mx\nb.wav,go,\nc.wav,ja,German\n",
        "b.csv": "audio,text,language\na.wav,go,en\nb.wav,go,Klingon\n",
    }
    write(tmp_path, files)
    for name, languages in {"cv": ["pt", "pt"], "mls_polish_opus/dev": ["pl"], "a.csv": ["es", "en", "de"]}.items():
        assert [item.language for item in read_source(tmp_path / name)] == languages
    assert read_source(tmp_path / "mls_polish_opus")[0].group == "female"
    with pytest.raises(KwsError, match="line 3, has the language 'Klingon'"):
        read_source(tmp_path / "b.csv")


def test_nobody_is_held_out_of_a_source_with_unknown_speakers(tmp_path):
    rows = "audio,text,speaker\n" + "".join(f"{n}.wav,go,s{n}\n" for n in range(100))
    known = read_source(write(tmp_path, {"a.csv": rows}) / "a.csv")
    assert [item.held_out for item in known] == [percentile(f"s{n}") < 10 for n in range(100)]
    assert any(item.held_out for item in known)
    assert not any(item.held_out for item in read_source(write(tmp_path, {"b.csv": rows + "x.wav,go,\n"}) / "b.csv"))


def test_forced_alignment_picks_the_pronunciation_and_drops_a_wrong_word():
    units = (
        [0] * 5
        + [unit for phone in ("G", "OW", "AO", "N") for unit in half_units(PHONES.index(phone)) for _ in range(2)]
        + [0] * 5
    )
    posteriors = np.where(np.eye(phone_heads(len(PHONES))[0])[units], 0.0, -8.0)
    rows = force_align(posteriors, [[("G", "OW1")], [("AA1", "N"), ("AO1", "N")]])
    starts = np.flatnonzero(rows[:, STARTS])
    assert [(start, PHONES[rows[start, PHONE] - 1]) for start in starts] == [(5, "G"), (9, "OW"), (13, "AO"), (17, "N")]
    assert np.flatnonzero(rows[:, STARTS] == WORD_START).tolist() == [5, 13]
    wrong = force_align(posteriors, [[("G", "OW1")], [("S", "IY1")]])
    assert PHONES.index("S") + 1 not in wrong[:, PHONE]
    assert (force_align(posteriors[:3], [[("G", "OW1")]])[:, PHONE] == UNUSABLE).all()


@pytest.mark.slow
def test_a_prepared_corpus_is_aligned_and_split_by_speaker(tiny_corpus):
    corpus = Corpus(tiny_corpus)
    recordings = corpus.speech.recordings
    sides = [{item.speaker for item in recordings if item.held_out == side} for side in (False, True)]
    assert len(recordings) == 40 and all(sides) and not sides[0] & sides[1]
    words = sum(len(item.text.split()) for item in recordings)
    assert 0.7 * words < (corpus.alignment()[:, STARTS] == WORD_START).sum() <= words


@pytest.mark.slow
def test_an_interrupted_corpus_resumes_to_the_same_files(tiny_corpus, tiny_sources, tmp_path):
    folder = shutil.copytree(tiny_corpus, tmp_path / "corpus")
    for name, share in (("speech.jsonl", 0.4), ("speech.features", 0.6), ("speech.alignment", 0.3)):
        data = (folder / name).read_bytes()
        (folder / name).write_bytes(data[: int(share * len(data))])
    with pytest.raises(KwsError, match="partly aligned"):
        Corpus(folder).alignment()
    resumed, whole = build_corpus(folder, [str(tiny_sources[0])]).corpus, Corpus(tiny_corpus)
    assert resumed.speech.recordings == whole.speech.recordings
    assert np.abs(resumed.speech.features().astype(int) - whole.speech.features()).max() <= 1
    assert (resumed.alignment()[:, PHONE] == whole.alignment()[:, PHONE]).mean() > 0.97


@pytest.mark.slow
def test_a_speaker_with_no_readable_audio_is_not_the_one_held_out(tmp_path):
    absent, *present = sorted("abc", key=percentile)
    rows = [f"absent.wav,hello,{absent}"]
    rows += [f"{clip_path(text)},{text},{who}" for text, who in zip(["lights on", "lights off"], present, strict=True)]
    write(tmp_path, {"list.csv": "\n".join(["audio,text,speaker", *rows])})
    build_corpus(tmp_path / "corpus", [str(tmp_path / "list.csv")], views=1)
    assert sorted(item.held_out for item in Corpus(tmp_path / "corpus").speech.recordings) == [False, True]


@pytest.mark.slow
def test_sphinx_bootstraps_and_a_bad_file_stops_nothing(tmp_path):
    rows = f"audio,text,language\nbad.wav,hello,\n{clip_path('smart mirror')},smart mirror,\n"
    rows += f"{clip_path('lights on')},lights on,de\n{clip_path('lights off')},свет,\n"
    write(tmp_path, {"bad.wav": "not audio", "list.csv": rows})
    built = build_corpus(tmp_path / "corpus", [str(tmp_path / "list.csv")], aligner_name="sphinx", views=1)
    assert len(built.problems) == 1 and "bad.wav" in built.problems[0]
    alignment = built.corpus.alignment()
    phones = [PHONES[phone - 1] for phone in alignment[alignment[:, STARTS] > 0, PHONE]]
    assert " ".join(phones) == "S M AA R T M IH R ER"


def test_downloads_are_checked_unpacked_and_kept(tmp_path, monkeypatch):
    served = write(tmp_path / "served", {"part/a.txt": "hello"})
    with tarfile.open(served / "part.tar.gz", "w:gz") as archive:
        archive.add(served / "part", "part")
    checksum = "md5:" + hashlib.md5((served / "part.tar.gz").read_bytes()).hexdigest()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/part.tar.gz"
        entries = {"good": downloads.Download(url, checksum, 0), "bad": downloads.Download(url, "md5:" + "0" * 32, 0)}
        monkeypatch.setattr(downloads, "DOWNLOADS", entries)
        with pytest.raises(KwsError, match="could not be downloaded"):
            downloads.download("bad", tmp_path / "kept")
        downloads.download("good", tmp_path / "kept")
        server.shutdown()
    assert (downloads.download("good", tmp_path / "kept") / "part" / "a.txt").read_text() == "hello"


def test_a_manifest_of_parts_of_files_is_refused(tmp_path):
    (manifest := tmp_path / "parts.csv").write_text("audio,text,start,end\na.wav,hello,1.0,2.0\n")
    with pytest.raises(KwsError, match="must be a whole file"):
        read_source(manifest)
