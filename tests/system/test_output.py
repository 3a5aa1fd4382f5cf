"""Finding a signature in what a script printed, and not in the source that it quoted."""

import io
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.system.output import WINDOW, examine_output

RAY_PREFIX = "\x1b[36m(RayTrainWorker pid=7, ip=127.0.0.1)\x1b[0m "


def matched_line(text, pattern="the bug", script=b""):
    return examine_output(io.BytesIO(text.encode()), [pattern], script).match


@pytest.mark.parametrize(
    "library",
    [
        "missing('the bug')",
        "print(\n    'the bug',\n    sep=1,\n)",
        "x = 'the bug' +",
        "import warnings\nwarnings.warn('careful')  # the bug\n1 / 0",
        "try:\n    missing('the bug')\nexcept NameError as error:\n    raise ExceptionGroup('all', [error])",
    ],
)
@pytest.mark.parametrize("prefix", ["", RAY_PREFIX, "[1,0]<stderr>:", "[rank0]: "])
def test_source_that_python_quotes_is_not_output(tmp_path, library, prefix):
    (tmp_path / "library.py").write_text(library)
    printed = subprocess.run([sys.executable, tmp_path / "library.py"], capture_output=True, text=True).stderr
    text = "".join(prefix + line for line in printed.splitlines(keepends=True))

    assert matched_line(text) is None
    assert "Error" in matched_line(text, r"\w+Error")


def test_two_writers_do_not_expose_each_others_source():
    text = f'{RAY_PREFIX}  File "a.py", line 1, in f\nINFO: busy\n{RAY_PREFIX}    raise Oops("the bug")\n'
    own_source = '  File "case.py", line 1, in f\nINFO: busy\n    check("the bug")\n'

    assert matched_line(text) is None
    assert matched_line(own_source, script=b'if True:\n    check("the bug")\n') is None


def test_an_indented_error_after_a_frame_is_output():
    text = 'in user code:\n\n    File "a.py", line 1, in f  *\n        step()\n\n    TypeError: the bug\n'

    assert matched_line(text) == "TypeError: the bug"


def test_a_match_is_shown_without_prefix_and_colours():
    assert (
        matched_line(f"{RAY_PREFIX}ValueError: the \x1b[1mbug\x1b[0m is here\r\n")
        == "ValueError: the bug is here"
    )


def test_a_signature_may_span_lines_and_anchor_to_them():
    assert matched_line("first\nsecond\n", r"^first\nsecond$") == "first second"
    assert matched_line("not first\n", "^first") is None


@settings(max_examples=20)
@given(st.integers(-20, 20), st.sampled_from(["x", "x" * 99 + "\n"]))
def test_a_match_is_found_wherever_the_reading_is_cut(offset, filler):
    padding = (filler * (2 * WINDOW // len(filler)))[: WINDOW + offset]

    assert "the bug" in matched_line(f"{padding}the bug{padding}")
    assert matched_line(f"{padding}xthe bugx{padding}", r"^the bug|the bug$") is None


def test_a_broken_script_is_named_by_its_last_exception():
    text = b"KeyError: 1\n\nDuring handling...\n\nray.errors.TuneError: trials failed\nshutting down\n"

    assert examine_output(io.BytesIO(text), []).last_error == "ray.errors.TuneError: trials failed"


def test_a_signature_that_names_frames_is_told_by_its_error():
    output = b'  File "/lib/a.py", line 1, in f\n    g()\n  File "/lib/b.py", line 2, in g\nKeyError: 1\n'

    assert examine_output(io.BytesIO(output), [r"a\.py.*\n.*\s+KeyError"]).match == "KeyError: 1"
