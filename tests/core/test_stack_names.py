"""A stack's name, taken apart again for people to read."""

import pytest

from harness.core.model import Axis, StackGroup
from harness.core.stack_names import stack_versions, versions_in_name
from harness.project.stacks import expand


@pytest.mark.parametrize(
    ("packages", "versions"),
    [
        ({"jinja2": "==2.11.3", "markupsafe": "==2.0.1"}, ("jinja2 2.11.3", "markupsafe 2.0.1")),
        ({"tf-keras": "==2.18.*", "keras": ""}, ("tf-keras 2.18.*", "keras latest")),
        ({"urllib3": ">=1.26,<2", "boto3": "!=1.0rc1"}, ("urllib3 >=1.26,<2", "boto3 !=1.0rc1")),
        ({"lib": "==1.0", "lib-2to3": "==1!2.0+cpu"}, ("lib 1.0", "lib-2to3 1!2.0+cpu")),
        ({"lib": "==21.0", "lib2": "==1.0"}, ("lib 21.0", "lib2 1.0")),
        ({}, ()),
    ],
)
def test_each_version_in_a_name_comes_back_with_its_package(packages, versions):
    axes = tuple(Axis(name, (), (choice,), multiplies=True) for name, choice in packages.items())
    python = Axis("python", (), ("==3.11",), multiplies=False)

    (stack,) = expand(StackGroup("my-group2", python, axes), {})

    assert stack_versions(stack) == versions


def test_python_is_a_version_too_and_an_unknown_package_leaves_the_name_whole():
    assert versions_in_name("g-python3.10-ray2.51.1", "g", {"ray": None}) == ("python 3.10", "ray 2.51.1")
    assert versions_in_name("g-python3.10-ray2.51.1", "g", {"keras": "3.0"}) == ()


def test_a_known_version_decides_between_packages_that_start_alike():
    assert versions_in_name("g-lib21.0", "g", {"lib": "21.0", "lib2": "5"}) == ("lib 21.0",)
    assert versions_in_name("g-lib21.0", "g", {"lib": "5", "lib2": "1.0"}) == ("lib2 1.0",)
