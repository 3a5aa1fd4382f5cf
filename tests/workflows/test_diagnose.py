"""`repro diagnose`, on a real failure as each kind of tool hands its output over."""

import bz2
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.core.model import Signature
from harness.project.loading import load_project
from harness.workflows.diagnose.lookup import look_up
from tests.support.projects import ROOT

CASES = load_project(here=ROOT).cases
# Its signature spans three lines, so nothing may be left between them.
RELOAD = """\
Traceback (most recent call last):
  File "/srv/serve.py", line 9, in <module>
    model = keras.models.load_model(path)
AttributeError: Exception encountered when calling Flatten.call().

\x1b[1m'list' object has no attribute 'shape'\x1b[0m
"""
JINJA = "ImportError: cannot import name 'soft_unicode' from 'markupsafe'\n"
MARGINS = {
    "plain": "",
    "github": "2024-09-03T12:00:00.1234567Z ",
    "gh run view": "test (3.11)\tRun pytest\t2024-09-03T12:00:00.1234567Z ",
    "gitlab": "2024-09-03T12:00:00.123456Z 01O ",
    "jenkins": "[2024-09-03T12:00:00.123Z] ",
    "clock": "12:00:00 ",
    "docker build": "#12 3.456 ",
    "compose": "trainer-1  | ",
    "kubectl": "[pod/head-x7/ray] ",
    "quoted": "> ",
    "pytest": "E   ",
    "ray": "\x1b[36m(RayTrainWorker pid=4242, ip=192.0.2.1)\x1b[0m ",
    "ray in github": "2024-09-03T12:00:00.1234567Z \x1b[2m\x1b[36m(train pid=4242)\x1b[0m ",
}


def looked_up(log):
    if isinstance(log, str):
        log = log.encode()
    return look_up(io.BytesIO(log), CASES)


def matched_cases(log):
    return list(looked_up(log).matches)


def with_margin(margin, text):
    return "".join(margin + line for line in text.splitlines(keepends=True))


@pytest.mark.parametrize("margin", MARGINS.values(), ids=MARGINS)
def test_a_margin_hides_no_signature_and_makes_no_source_line_one(margin):
    quoted = f'  File "/srv/test_pins.py", line 3, in test\n    known = "{JINJA.strip()}"\nKeyError: 1\n'

    assert matched_cases(with_margin(margin, RELOAD)) == ["sequential_reload"]
    assert matched_cases(with_margin(margin, quoted)) == []


@pytest.mark.parametrize("escape", ["", "^[", "\\x1b", "\\u001b", "#x1B", "\u241b", "\ufffd"])
def test_colours_that_a_paste_has_mangled(escape):
    assert matched_cases(RELOAD.replace("\x1b", escape)) == ["sequential_reload"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_log_from_windows(encoding):
    assert matched_cases(f"d\xe9but\n{RELOAD}".replace("\n", "\r\n").encode(encoding)) == [
        "sequential_reload"
    ]


@pytest.mark.parametrize(
    "log",
    [
        "TypeError: 'float' object cannot be interpreted as an integer",
        '  File "/lib/cv2/__init__.py", line 1, in <module>\nAttributeError: _ARRAY_API not found',
        "AttributeError: 'list' object has no attribute 'shape'",
        "TypeError: Could not locate function 'my_loss'.",
        '  File "/lib/onnx/pb2.py", line 1, in f\nTypeError: Descriptors cannot be created directly',
        '  File "/home/keras_project/a.py", line 1, in f\nValueError: NoneType copy mode not allowed.',
        "/site-packages/tensorflow/python/a.py tf_keras/src/b.py ray/data/c.py " * 5000,
    ],
    ids=lambda text: text[:40],
)
def test_the_same_words_from_another_cause_are_no_match(log):
    assert matched_cases(log) == []


@pytest.mark.parametrize("style", ["auto", "long", "short", "native"])
def test_the_real_pytests_errors_count_and_its_source_lines_do_not(project, style):
    project.write(
        "keras/src/variables.py", "def read():\n    raise ValueError('NoneType copy mode not allowed')"
    )
    tests = f"""
        import runpy
        def test_source():
            # {JINJA.strip()}
            int("x") + len("{JINJA.strip()}")
        def test_error():
            runpy.run_path("keras/src/variables.py")["read"]()
    """
    project.write("test_it.py", tests)
    command = [sys.executable, "-m", "pytest", "--color=yes", f"--tb={style}"]

    log = subprocess.run(command, cwd=project.root, capture_output=True).stdout

    assert matched_cases(log) == ["variable_copy_mode"]


@pytest.mark.parametrize(
    ("pasted", "case"),
    [
        ("ValueError: NoneType copy mode not allowed.", "variable_copy_mode"),
        ("NoneType copy mode not allowed.", "variable_copy_mode"),
        (
            "FAILED tests/test_a.py::test_fit - ValueError: NoneType copy mode not allowed.",
            "variable_copy_mode",
        ),
        ("I get this:\n> AttributeError: _ARRAY_API not found\nAny idea?", "numpy2_import"),
        ("TypeError: Descriptors cannot not be created directly.", "protobuf4_descriptors"),
        ("AttributeError: Exception encountered when calling Flatten.call().", "sequential_reload"),
        ("module 'tensorflow' has no attribute 'estimator'", "estimator_removed"),
        (
            '  File "/usr/lib/python3.12/random.py", line 312, in randrange\n'
            "TypeError: 'float' object cannot be interpreted as an integer",
            "seeded_initializer_float",
        ),
    ],
)
def test_an_error_line_without_its_frames_is_a_possible_match(pasted, case):
    lookup = looked_up(pasted)

    assert (lookup.matches, list(lookup.possible)) == ({}, [case])


@pytest.mark.parametrize(
    "log",
    [
        '  File "/lib/cv2/__init__.py", line 1, in <module>\nAttributeError: _ARRAY_API not found',
        "AttributeError: Exception encountered when calling Flatten.call().\n\nIt has another cause.",
        "AttributeError: Exception encountered when calling Dense.call().",
        "KeyError: NoneType copy mode not allowed",
        "ValueError: ",
        "",
    ],
)
def test_frames_or_words_of_another_cause_are_not_even_a_possible_match(log):
    assert looked_up(log).possible == {}


@pytest.mark.slow
@pytest.mark.parametrize("style", ["auto", "long", "short", "native"])
def test_the_real_pytests_log_names_the_package_that_raised_and_the_test(project, style):
    project.write("env/site-packages/sklearn/base.py", "def fit():\n    range(1.5)")
    call = "runpy.run_path('env/site-packages/sklearn/base.py')['fit']()"
    project.write("test_it.py", f"import runpy\ndef test_fit():\n    {call}")
    project.write("requirements.txt", "scikit-learn==1.5.2")
    command = [sys.executable, "-m", "pytest", f"--tb={style}", "test_it.py"]
    project.write("ci.log", subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout)

    run = project.repro("diagnose", "ci.log", "--lock", "requirements.txt")

    assert run.code == 1
    assert "scikit-learn, at sklearn/base.py:2" in run.output
    assert run.output.rstrip().endswith(
        "--test=test_it.py::test_fit --from requirements.txt --package scikit-learn --good GOOD --bad 1.5.2"
    )


@pytest.mark.parametrize(
    ("frames", "error", "raised_by", "arguments"),
    [
        (
            [("/ci/src/app.py", "<module>"), ("/v/site-packages/flask/__init__.py", "<module>")],
            "ImportError: cannot import name 'url_quote' from 'werkzeug.urls'",
            "flask",
            "--import=flask --from FILE --package werkzeug",
        ),
        (
            [("/ci/src/app.py", "<module>"), ("C:\\v\\Lib\\site-packages\\google\\protobuf\\a.py", "read")],
            "KeyError: 1",
            "protobuf",
            "--script=src/app.py --from FILE --package protobuf",
        ),
        (
            [("/ci/src/app.py", "<module>")],
            "AttributeError: module 'numpy' has no attribute 'float'.",
            None,
            "--script=src/app.py --from FILE --package numpy",
        ),
        ([("/ci/src/app.py", "<module>")], "ModuleNotFoundError: No module named 'numpy'", None, None),
        ([("/ci/src/app.py", "<module>")], "AttributeError: module 'os' has no attribute 'x'", None, None),
    ],
)
def test_an_unknown_error_gets_the_search_for_its_release(project, frames, error, raised_by, arguments):
    project.write("src/app.py", "")
    lines = [f'  File "{path}", line 3, in {function}' for path, function in frames]
    project.write("ci.log", "\n".join(["Traceback (most recent call last):", *lines, error]))

    unknown = json.loads(project.repro("diagnose", "ci.log", "--json").output)["unknown"]

    assert (unknown["error"], unknown["raised_by"]) == (error, raised_by)
    if arguments:
        assert unknown["command"].partition(" bisect ")[2] == f"{arguments} --good GOOD --bad BAD"
    else:
        assert unknown["command"] is None


def test_a_slow_signature_stops_no_other_and_is_no_mismatch(monkeypatch):
    monkeypatch.setattr("harness.core.patterns.SECONDS", 0.05)
    slow = replace(CASES[0], name="slow", signature=Signature((r"(a|aa)+\1$",)))

    lookup = look_up(io.BytesIO(f"{'a' * 5000}!\n{JINJA}".encode()), [slow, *CASES])

    assert (list(lookup.matches), list(lookup.not_searched)) == (["jinja_soft_unicode"], ["slow"])


@given(st.binary(max_size=200), st.text(max_size=200))
def test_noise_around_a_failure_changes_nothing(before, after):
    # A NUL in the first two bytes would make the log UTF-16.
    log = b"xx" + before + b"\n" + RELOAD.encode() + after.encode()

    assert matched_cases(log) == ["sequential_reload"]


def test_it_names_the_bug_in_the_log_of_a_real_failure(project, tmp_path):
    reproduction = project.repro("run", "jinja_soft_unicode", "--stack", "reported", cwd=tmp_path)
    log = tmp_path / "reports/logs/jinja_soft_unicode/reported/bug@cpu.log"

    with log.open() as piped:
        run = project.repro("diagnose", "-", stdin=piped)

    assert (reproduction.code, run.code) == (0, 0)
    assert run.output.startswith("jinja_soft_unicode: Jinja 2 cannot be imported")
    for fact in (
        "github.com/pallets/jinja/issues/1593",
        "jinja2<3 and markupsafe>=2.1",
        "Pin markupsafe<2.1.",
    ):
        assert fact in run.output


def test_no_match_and_a_missing_file_have_different_exit_codes(project):
    project.write("ci.log", "KeyError: 'mine'")

    no_match = project.repro("diagnose", "ci.log")
    no_file = project.repro("diagnose", "absent.log")

    assert (no_match.code, no_file.code) == (1, 2)
    assert no_match.output.startswith(f"No match: the log shows none of {len(CASES)} known bugs.")
    assert "absent.log: cannot be read" in no_file.output


def test_the_projects_own_cases_count_and_the_line_stays_text(project):
    project.case("ours")
    project.write("ci.log", "x ##[error]KeyError: 'the bug' \x07at https://me:hunter2@example.org\n" + JINJA)

    run = project.repro("diagnose", "ci.log")

    headings = [line for line in run.output.splitlines() if line[:1].isalpha()]
    assert [heading.split(":")[0] for heading in headings] == ["ours", "jinja_soft_unicode"]
    assert not any(text in run.output for text in ("\x07", "hunter2", "##[error]"))


PYLOCK = """
    lock-version = "1.0"
    created-by = "test"
    [[packages]]
    name = "jinja2"
    version = "2.11.3"
    sdist = { url = "https://example.org/jinja2-2.11.3.tar.gz", hashes = { sha256 = "0" } }
"""
OPTIONAL = f"""    extras = ["web"]{PYLOCK}    [[packages]]
    name = "markupsafe"
    version = "2.1.1"
    marker = "'web' in extras"
    sdist = {{ url = "https://example.org/markupsafe-2.1.1.tar.gz", hashes = {{ sha256 = "0" }} }}
"""
SPLIT = "jinja2==2.11.3\nmarkupsafe==2.0.1; python_version<'3.10'\nmarkupsafe>=2; python_version>='3.10'"
WRAPPER = "TypeError: this __dict__ descriptor does not support '_DictWrapper' objects"
TENSORFLOW = "tensorflow-cpu==2.16.1\nwrapt==1.16.0"


@pytest.mark.parametrize(
    ("log", "name", "text", "options", "answer", "reason"),
    [
        (
            JINJA,
            "r.txt",
            "Jinja2==2.11.3\nMarkupSafe==2.1.1",
            [],
            "affected",
            "jinja2 2.11.3, markupsafe 2.1.1",
        ),
        (JINJA, "r.txt", "jinja2==2.11.3\nmarkupsafe==2.0.1", [], "not affected", "markupsafe 2.0.1"),
        (JINJA, "r.txt", "jinja2==3.1.0", [], "not affected", "jinja2 3.1.0"),
        (JINJA, "r.txt", "jinja2==2.11.3", [], "unknown", "depends on markupsafe"),
        (JINJA, "r.txt", "jinja2==2.11.3\nmarkupsafe>=2", [], "unknown", "depends on markupsafe"),
        (JINJA, "pylock.toml", PYLOCK, [], "not affected", "no markupsafe"),
        (JINJA, "r.txt", SPLIT, [], "unknown", "depends on markupsafe"),
        (JINJA, "r.txt", SPLIT, ["--python=3.9"], "not affected", "markupsafe 2.0.1"),
        (JINJA, "pylock.toml", OPTIONAL, [], "unknown", "Try --extra"),
        (JINJA, "pylock.toml", OPTIONAL, ["--extra=web"], "affected", "markupsafe 2.1.1"),
        (WRAPPER, "r.txt", TENSORFLOW, [], "unknown", "--python names"),
        (WRAPPER, "r.txt", TENSORFLOW, ["--python", "3.12.1"], "affected", "python 3.12"),
        (WRAPPER, "r.txt", TENSORFLOW, ["--python", "3.11"], "not affected", "python 3.11"),
    ],
)
def test_a_lock_is_affected_or_not_or_cannot_tell(project, log, name, text, options, answer, reason):
    project.write("ci.log", log)
    project.write(name, text)

    run = project.repro("diagnose", "ci.log", "--lock", name, "--json", *options)

    (match,) = json.loads(run.output)["matches"]
    assert (run.code, match["lock"]["answer"]) == (0, answer)
    assert reason in match["lock"]["reason"]


def test_a_look_up_imports_nothing_slow():
    script = "import sys, harness.cli.diagnose; print(*{'requests', 'docker', 'rattler'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("1_setup.txt", "nothing")
        archive.writestr("test/2_pytest.txt", content)
    return packed.getvalue()


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_a_compressed_log_is_read(compress):
    assert matched_cases(compress(JINJA.encode() * 20)) == ["jinja_soft_unicode"]


@pytest.mark.parametrize(
    "content", [gzip.compress(b"nothing\n" * 99, mtime=0)[:-12], b"\x28\xb5\x2f\xfd zstd"]
)
def test_a_log_that_cannot_be_unpacked_is_refused_and_is_no_mismatch(project, content):
    (project.root / "ci.log").write_bytes(content)

    run = project.repro("diagnose", "ci.log")

    assert run.code == 2
    assert "ci.log: cannot be read" in run.output
