"""Shortening a traceback, which must keep the frames of the team's own code."""

import pytest

from harness.core.tracebacks import with_own_frames

LIBRARY = "/env/lib/python3.11/site-packages/lib.py"
PYTHONS = f"""\
  File "<frozen runpy>", line 9, in run_path
  File "/usr/lib/python3.11/json/decoder.py", line 1, in decode
    return hook(text)
  File "/team/train.py", line 7, in <module>
    model.fit(rows)
{f'  File "{LIBRARY}", line 3, in step{chr(10)}    return step(){chr(10)}' * 50}\
ValueError: no rows"""
PYTESTS = f"""\
    def test_fit():
>       assert fit() == 1
               ^^^^^

tests/test_fit.py:5: 
_ _ _ _ _ _
train.py:7: in fit
    return model.fit(rows)
{f"{LIBRARY}:3: in step{chr(10)}    return step(){chr(10)}" * 50}\
>       raise ValueError("no rows")
E       ValueError: no rows"""  # noqa: W291


@pytest.mark.parametrize(
    ("text", "frames"),
    [
        (PYTHONS, '  File "/team/train.py", line 7, in <module>\n    model.fit(rows)'),
        (
            PYTESTS,
            "tests/test_fit.py:5:\n    assert fit() == 1\ntrain.py:7: in fit\n    return model.fit(rows)",
        ),
    ],
    ids=["python", "pytest"],
)
def test_the_teams_frames_come_before_the_end(text, frames):
    own_frames, _, end = with_own_frames(text, 400).partition("\n…\n")

    assert own_frames == frames
    assert text.endswith(f"\n{end}")
    assert 300 < len(end) <= 400


def test_a_short_text_stays_as_it_is():
    assert with_own_frames(PYTESTS, len(PYTESTS)) == PYTESTS


def test_a_recursion_and_one_long_line_stay_short():
    text = "a.py:2: in again\n    again()\n" * 1000 + "x" * 100_000

    assert with_own_frames(text, 10) == "a.py:2: in again\n    again()\n…\n" + "x" * 10
