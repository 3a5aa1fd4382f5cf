"""A patch of setup.py changes the installed requirement, wherever an unused extra's list is written."""

import pytest

from harness.core.model import Need
from harness.depfiles.origin import Origin
from harness.sides.patching import Edit, build_patch, find_requirement_line


# In each script, NOW stands for the version of the pin that is installed.
@pytest.mark.parametrize(
    "script",
    [
        'OLD = ["lib==1"]\nsetup(install_requires=["lib==NOW"], extras_require={"legacy": OLD})',
        'é = ["é", "lib==1"]; setup(install_requires=["lib==NOW"], extras_require=dict(legacy=é + ["x"]))',
        '\ufeffA = ["lib==1"]\r\nB = [*A]\r\nE = {}\r\nE["Legacy"] = B\r\n'
        'setup(install_requires=["lib==NOW"], extras_require=E)',
        'A = []\nA.append("lib==1")\nsetup(extras_require={"legacy": A,\n"current": ["lib==NOW"]})',
        'def old():\n    return ["lib==1"]\n'
        'setup(extras_require={"legacy": old()}, install_requires=["lib==NOW"])',
        'BASE = ["lib==NOW"]\nsetup(install_requires=BASE, extras_require={"legacy": BASE + ["x"]})',
        'legacy = ["lib==NOW"]\nsetup(install_requires=legacy, extras_require={"legacy": legacy})',
        'E = {"legacy": ["lib==NOW"]}\nsetup(install_requires=E["legacy"], extras_require=E)',
    ],
)
def test_only_the_installed_pin_changes(tmp_path, script):
    path = tmp_path / "setup.py"
    path.write_bytes(script.replace("NOW", "1").encode())
    line = find_requirement_line(Origin().text(path), "lib", "==1", {"legacy"}, is_a_script=True)

    edit = Edit(path, line, Need("lib", "==2"), unused={"legacy"})
    patch = build_patch(Origin(), [edit], {}, tmp_path / "reports", tmp_path)

    assert patch.new_contents[path].decode() == script.replace("NOW", "2")
