"""Pipfile.lock."""

import json


def test_a_pipfile_lock(project, read):
    default = {
        "A_b": {"version": "==1.0", "extras": ["x"]},
        "win": {"version": "==1", "markers": "os_name == 'nt'"},
    }
    lock = {
        "_meta": {"requires": {"python_version": "3.10"}},
        "default": default,
        "develop": {"c": {"version": "==2"}},
    }
    project.write("Pipfile.lock", json.dumps(lock))

    reading = read("Pipfile.lock")

    assert reading.lines == ["a-b[x]==1.0"]
    assert reading.listing.python == "==3.10"
    assert read("Pipfile.lock", groups=("dev",)).lines == ["a-b[x]==1.0", "c==2"]
