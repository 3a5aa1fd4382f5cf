"""Tests of the pages of a gate and of an upgrade, in a real browser."""

import pytest

from tests.reporters.gate_states import (
    AGAIN,
    allowed,
    blocked,
    cause,
    finding,
    gate_report,
    partial_upgrade,
    upgrade_report,
)
from tests.support.values import HOSTILE_TEXT

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]
VALUE = {"place": "train.py:5", "label": "mean", "old": "[1.5, 205.0]", "new": "[1.5, 13.0]"}
CURVE = {"place": "train.py:9", "label": "loss", "old": [0.9, 0.5, 0.2, 0.1], "new": [0.9, 0.8, None, 0.7]}


def links_in(part):
    return dict(
        part.locator("a").evaluate_all("links => links.map(link => [link.text, link.getAttribute('href')])")
    )


def test_old_and_new_code_and_values_stand_side_by_side(open_gate_report):
    edit = {
        "used_at": ["train.py:5", "train.py:7"],
        "code": {"train.py:5": "spread = mad(column)", "train.py:7": "fit()"},
        "old_code": {"train.py:5": "spread = std(column)"},
        "removed_code": {"train.py:7": "scale()"},
    }
    page = open_gate_report(blocked(cause_fields=edit, values=[VALUE]))

    code = page.locator(".code-pairs td").all_inner_texts()
    assert code == ["spread = std(column)", "spread = mad(column)", "scale()", "nothing"]
    assert "train.py:7 fit()" in page.inner_text(".card")
    assert page.locator(".value-pairs td").all_inner_texts() == ["[1.5, 205.0]", "[1.5, 13.0]"]
    assert page.locator(".value-pairs mark").all_inner_texts() == ["205.0", "13.0"]
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 700})
        old, new = (cell.bounding_box() for cell in page.locator(".value-pairs td").all())
        assert old["y"] == new["y"]
        assert old["x"] < new["x"] < width


def test_both_curves_are_plotted_on_one_pair_of_axes(open_gate_report):
    page = open_gate_report(blocked(curves=[CURVE]))

    plot = page.get_by_role("img", name="loss on the old and the new side")
    old, new = (
        [dot.bounding_box() for dot in plot.locator(f".{side} circle").all()] for side in ("old", "now")
    )
    assert (len(old), len(new)) == (4, 3)
    assert old[0] == new[0]
    assert old[0]["y"] < new[-1]["y"] < old[-1]["y"]
    assert {"0.2", "0.8", "1", "4", "✕"} <= set(plot.locator("text").all_text_contents())
    assert page.inner_text("figure .legend").split() == ["old", "side", "new", "side", "✕", "not", "finite"]
    strokes = plot.locator(".curve").evaluate_all("lines => lines.map(line => getComputedStyle(line).stroke)")
    assert len(set(strokes) - {"none"}) == 2


def test_a_log_keeps_the_teams_frames_and_only_logs_that_are_there_are_linked(open_gate_report, tmp_path):
    (tmp_path / "reports").mkdir()
    library_frames = '  File "/env/site-packages/lib.py", line 3, in step\n    return step()\n' * 200
    log = f'  File "train.py", line 5, in <module>\n    model.fit()\n{library_frames}ValueError: no rows\n'
    (tmp_path / "reports/new#1.log").write_text(log)
    page = open_gate_report(blocked(log="new#1.log", old_log="gone.log"))
    page.click("text=Findings and logs")
    page.click("text=End of the log")

    own_frames, end = page.locator("details.log pre").all_inner_texts()
    assert own_frames == '  File "train.py", line 5, in <module>\n    model.fit()'
    assert end.endswith("ValueError: no rows")
    assert links_in(page.locator(".logs")) == {"The new side's log": "./new%231.log"}


def test_all_that_was_not_checked_is_named(open_gate_report):
    unchecked = [{"name": "chunk.append", "why": "untyped", "used_at": ["a.py:3", "b.py:4"]}]
    page = open_gate_report(
        allowed(
            uses={"checked": 1, "not_checked": 0, "guarded": 0, "untyped": 2, "unchecked": unchecked},
            skipped=[
                finding("test", "test_gpu", before="skipped", after="skipped", reason="skipped: no GPU")
            ],
            not_run=[
                {"name": f"lib.f{number}", "packages": ["lib"], "used_at": ["a.py:1"]} for number in range(20)
            ],
        )
    )

    text = page.inner_text("main")
    assert "chunk.append (the class of its value is unknown): a.py:3; b.py:4" in text
    assert "test_gpu: skipped: no GPU" in text
    assert "lib.f19: a.py:1" in text


def test_known_bugs_link_to_their_reports_wherever_they_are_listed(open_gate_report, tmp_path):
    def bug(name, state):
        return finding(
            "case", name, before="clean", after=state, title="A bug", source=f"https://example.org/{name}"
        )

    way = {
        "workarounds": ["w"],
        "moves": [],
        "env": {},
        "passes": False,
        "failing": [bug("left", "reproduced")],
    }
    page = open_gate_report(
        gate_report(
            unrelated=[bug("unrun", "unrun"), bug("unused", "reproduced")],
            unchanged=[bug("unseen", "clean"), bug("unseen_too", "clean")],
            way_through=way,
            not_met=["unmet", "hostile"],
            not_applicable=["elsewhere", "unreported"],
            bug_reports={"hostile": "javascript:alert(1)"}
            | {name: f"https://example.org/{name}" for name in ("unmet", "elsewhere")},
        )
    )

    linked = {
        address.removeprefix("https://example.org/") for address in links_in(page.locator("main")).values()
    }
    assert linked == {"left", "unrun", "unused", "unseen", "unseen_too", "unmet", "elsewhere"}
    assert "[report of unrun](https://example.org/unrun)" in (tmp_path / "reports/summary.md").read_text()


def test_backticks_are_rendered_in_sentences_but_not_in_code(open_gate_report):
    page = open_gate_report(blocked())

    heading = page.locator(".card h3").first
    assert heading.inner_text() == "✗ AttributeError: lib.NaN was removed. Use lib.nan instead."
    assert heading.locator("code").all_inner_texts() == ["lib.NaN", "lib.nan"]
    assert page.inner_text(".code-line") == "worst = lib.NaN  # not `inf`"
    assert "'--check=echo `date`  twice'" in page.inner_text(".command")


@pytest.mark.parametrize("is_an_upgrade", [False, True])
def test_hostile_text_stays_text_and_fits_a_phone(open_gate_report, is_an_upgrade):
    text = f"`<img src=x>` {HOSTILE_TEXT}"
    pair = dict.fromkeys(VALUE, text)
    report = blocked(text, values=[pair], curves=[CURVE | {"label": text}], detail=text)
    page = open_gate_report(report, partial_upgrade(text) if is_an_upgrade else None)
    page.set_viewport_size({"width": 360, "height": 700})
    page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")

    assert page.inner_text(".card h3 code") == "<img src=x>"
    assert "<script>document.title='owned'</script>" in page.inner_text(".value-pairs td")
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_every_command_is_copied_whole_by_a_button_that_resets(open_gate_report):
    page = open_gate_report(blocked(bisect="repro bisect --script=train.py --good-lock reports/old-pins.txt"))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.set_viewport_size({"width": 320, "height": 700})
    page.click("text=Findings and logs")

    copied = []
    for button in page.locator(".command + button").all():
        button.click()
        button.get_by_text("Copied").wait_for()
        copied.append(page.evaluate("navigator.clipboard.readText()"))

    assert copied == [
        f"{AGAIN} --accept train.py --out reports/rerun",
        "repro bisect --script=train.py --good-lock reports/old-pins.txt --out reports/rerun",
        f"{AGAIN} --out reports/rerun",
        f"{AGAIN.replace('gate', 'gate --failed')} --last-report reports/ --out reports/rerun",
    ]
    parts = dict(
        page.eval_on_selector_all(
            ".command span", "all => all.map(part => [part.textContent, part.getClientRects().length])"
        )
    )
    assert parts["--good-lock reports/old-pins.txt"] == 1
    assert set(parts.values()) == {1}
    page.get_by_text("Copied").last.wait_for(state="detached")
    assert page.locator("button").all_inner_texts() == ["Copy"] * 4


def test_an_upgrade_leads_with_what_moved_what_is_held_and_what_was_not_tried(open_gate_report):
    page = open_gate_report(allowed(), partial_upgrade())

    assert page.title() == "Upgraded 2 of 3 packages · repro-matrix"
    assert page.get_attribute("header", "class") != "pass"
    assert "Held: lib at 2, slow at 1." in page.inner_text("header")
    headings = page.locator("main > section > h2").all_inner_texts()
    assert headings[:3] == ["What moved", "What is held, and by which line", "What was not tried"]
    assert headings[-1] == "The gate on the result"
    assert [row.split() for row in page.locator("#moved tbody tr").all_inner_texts()] == [
        ["lib", "1", "2", "5", "held"],
        ["fine", "1", "3", "3", "newest"],
        ["slow", "1", "1", "2", "held"],
    ]
    for part in ("lib 3 fails", "lib.NaN was removed", "train.py:5 worst = lib.NaN", "https://example.org/1"):
        assert part in page.inner_text("#held")
    assert page.locator("#not-tried li").all_inner_texts() == [
        "lib 4, 5",
        "slow 2",
        "12 more combinations of lib and slow",
        "The budget ended. The same command goes on from here:\n"
        "repro upgrade --tests=tests --last-report reports/ --out reports/rerun\nCopy",
        "Moved, and exercised by none of your code: fine",
    ]
    page.click("header >> text=Held")
    page.wait_for_selector("#held h2:focus")


@pytest.mark.parametrize(
    ("fields", "status", "words"),
    [
        ({"verdict": "inconclusive", "problems": ["No index answers."]}, "error", "No index answers."),
        ({"verdict": "none", "causes": [cause("It differs", edit=True, blame=[])]}, "fail", "It differs"),
        (
            {"verdict": "newest", "covered": "Allowed.", "problems": ["--write failed."]},
            "error",
            "--write failed.",
        ),
    ],
)
def test_an_upgrade_that_went_wrong_is_not_green_though_its_gate_is(open_gate_report, fields, status, words):
    page = open_gate_report(allowed(), upgrade_report(sentence="It ended.", **fields))

    assert page.get_attribute("header", "class") == status
    assert words in page.inner_text("main")
