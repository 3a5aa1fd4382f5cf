"""Renders the files that build an environment's image.

The layers go from the most widely shared to the least: tools, Python, CUDA, each large package, the
stack's own pins, what is compiled, and last the difference to the lock.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import jinja2

from harness.core.errors import UsageError
from harness.core.facts import CUDA_WHEELS, Facts, Recipe, with_libraries
from harness.core.markers import needs_in_force
from harness.project.loading import Project
from harness.resolve.pins import Pins, as_requirements, hashed_line
from harness.resolve.request import Request
from harness.resolve.resolution import Resolution
from harness.system.files import read_text

DEFAULT_BASE = "debian:bookworm-slim"
MARKER = "# Written by `repro render`."
DOCKERFILE = "Dockerfile"
STACK_FILE = "stack.txt"
RECIPES = "recipes"
USER_ID = 10001
PYTHON_IN_IMAGE = "/opt/venv/bin/python"
CUDA_FOLDER = "/opt/cuda"
LIBRARIES_FOLDER = "/opt/libraries"


def check_base(image: str) -> str:
    """Return the name of a base image, or raise UsageError if it is not valid."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._/:@-]*", image):
        raise UsageError(f"{image!r} is not the name of an image, such as {DEFAULT_BASE}")
    return image


def starting_pins(resolved: Resolution, stack: Pins) -> Pins:
    """Return the pins that the image's shared layers install.

    These are the stack's, unless the environment would replace something large or compiled in them.
    """
    facts = resolved.request.facts
    linked = {name for recipe in resolved.recipes for name in (recipe.name, *recipe.against)}
    costly = [name for layer in _large_layers(stack, facts) for name in layer]
    costly += [name for name in (*stack, *resolved.pins) if facts.family(name).name in linked]
    if all(stack.get(name) == resolved.pins.get(name) for name in costly):
        return stack
    return resolved.pins


def render_image(resolved: Resolution, start: Pins, base: str) -> dict[str, str]:
    """Return the text of each file of the build but the lock. `start` comes from `starting_pins`."""
    request = resolved.request
    facts = request.facts
    cuda = resolved.cuda
    recipes = resolved.recipes
    compiled = {recipe.name for recipe in recipes}
    shared = {name: pin for name, pin in start.items() if name not in compiled}
    packages = f"/opt/venv/lib/python{request.python.minor}/site-packages"
    libraries = sorted(set(facts.libraries_for(resolved.condition_values).values()))
    variables = cuda.variables(CUDA_FOLDER) if cuda else {}
    if libraries:
        variables = with_libraries(variables, LIBRARIES_FOLDER)
    dockerfile = _template().render(
        marker=MARKER,
        gpu=request.runner.gpus > 0,
        base=check_base(base),
        user_id=USER_ID,
        python=request.python,
        dated=f" --exclude-newer {resolved.build_date}" if resolved.build_date else "",
        large=[hashed_requirements(layer, request) for layer in _large_layers(shared, facts)],
        shared=shared,
        builds=[_recipe_for_template(recipe, resolved) for recipe in recipes],
        cuda=cuda,
        cuda_folder=CUDA_FOLDER,
        cuda_wheels=CUDA_WHEELS,
        links=cuda.link_globs(CUDA_FOLDER, packages) if cuda else {},
        libraries=libraries,
        libraries_folder=LIBRARIES_FOLDER,
        variables=variables,
    )
    files = {DOCKERFILE: dockerfile}
    if shared:
        files[STACK_FILE] = "\n".join([MARKER, *hashed_requirements(shared, request)]) + "\n"
    for recipe in recipes:
        files |= {f"{RECIPES}/{recipe.name}/{name}": text for name, text in recipe.files.items()}
    return files


def hashed_requirements(pins: Pins, request: Request) -> list[str]:
    """Return a line for each pin, with the hashes that the team's file accepts for it."""
    return [hashed_line(line, request.hashes_of(line)) for line in as_requirements(pins)]


def _large_layers(pins: Pins, facts: Facts) -> list[Pins]:
    """Return the pins of the large packages, in the groups that each get a layer."""
    families = {name: facts.family(name).name for name in pins}
    layers = [
        {name: pin for name, pin in pins.items() if fnmatchcase(families[name], pattern)}
        for pattern in facts.large
    ]
    return [layer for layer in layers if layer]


def _recipe_for_template(recipe: Recipe, resolved: Resolution) -> dict[str, object]:
    files = f"/opt/{RECIPES}/{recipe.name}"

    def quoted(value: str) -> str:
        parts = value.replace("{files}", files).split("{cpus}")
        return "$(nproc)".join(shlex.quote(part) if part else "" for part in parts)

    return {
        "name": recipe.name,
        "pin": f"{recipe.name}=={resolved.pins[recipe.name]}",
        "files": files,
        "has_files": bool(recipe.files),
        "requires": [str(need) for need in needs_in_force(recipe.requires, resolved.request.python.minor)],
        "assignments": [f"{name}={quoted(value)}" for name, value in recipe.env.items()],
    }


def _env_literal(value: str) -> str:
    """Quote a value as one word of an ENV instruction, with nothing in it expanded."""
    return '"' + re.sub(r'(["\\$])', r"\\\1", value) + '"'


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parents[2] / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"shell": shlex.quote, "literal": _env_literal}
    return templates.get_template("Dockerfile.jinja")


def chosen_base(project: Project) -> str:
    """Return the base image that most of the project's rendered Dockerfiles have."""
    bases: Counter[str] = Counter()
    for path in rendered_files(project.lock_folders[0], DOCKERFILE):
        argument = re.search(r"^ARG BASE=(\S+)", read_text(path), re.MULTILINE)
        if argument:
            bases[argument[1]] += 1
    return max(bases, key=lambda base: bases[base], default=DEFAULT_BASE)


def rendered_files(images: Path, name: str) -> Iterator[Path]:
    """Return the files of this name that `repro render` wrote in the folders of `images`."""
    return (path for path in sorted(images.glob(f"*/{name}")) if read_text(path).startswith(MARKER))
