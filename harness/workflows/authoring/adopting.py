"""From a script that fails in the active environment to the text of its case."""

import io
import json
import math
import os
import re
import signal
import tempfile
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.imports.statements import ImportUse, steps_of
from harness.analysis.source.reading import Unit
from harness.backends.base import Environment, Job
from harness.core.activity import Activity
from harness.core.errors import SetupError, UsageError, shown
from harness.core.evidence import FULL_DISK, Ending
from harness.core.model import Need
from harness.core.patterns import spans
from harness.core.text import printable, shortened
from harness.core.verdict import COULD_NOT_TEST, how_it_ended
from harness.execution.jobs import JobRunner
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.system.capacity import Capacity, Claim
from harness.system.files import read_text
from harness.system.inspection import inspect
from harness.system.machine import usable_cpus, usable_memory
from harness.system.output import examine, printed_lines
from harness.system.secrecy import redacted
from harness.workflows.authoring.origins import header_lines
from harness.workflows.authoring.pinning import Active, Pinned
from harness.workflows.authoring.signature import proposal
from harness.workflows.authoring.tracebacks import (
    exceptions_in,
    failure_before,
    hides_its_error,
    up_to_the_failure,
)

_HEADER = re.compile(r"^#[ \t]*///[ \t]*script[ \t]*\n(?:#.*\n)*?#[ \t]*///[ \t]*$\n?", re.MULTILINE | re.I)
_IN_PACKAGE = re.compile(r"-packages/([\w/]+)")
_LOADED = re.compile(r"(?m)^(?:import '|# cleanup\[2\] removing )([\w.]+)")
_FOLDERS = re.compile(r"(?<![\w.:/])(?:/[^\s/]+)+/")
_NO_MODULE = re.compile(r"No module named '?(\w+)")
_NO_FILE = re.compile(r"no such file|not found|does not exist|unable to open|no file or dir", re.IGNORECASE)
_PATH = re.compile(r"""'([^']+)'|"([^"]+)"|([\w./-]*\w)""")
# The folders of a job, in which `__file__` and the working folder lie.
_IN_SCRATCH = re.compile(r".*/repro-\w{8}/(script/|work/|home/|)")
_NO_NETWORK = re.compile(
    r"name resolution|Network is unreachable|Name or service not known|URL fetch failure"
)
_ONLY_SEEN = "# Only what was seen. `repro bisect --write` widens it."
# The failure is at the end, and this much of it is read.
OUTPUT_BYTES = 2**20


@dataclass(frozen=True)
class Adopted:
    """What one run showed. `imported` and `involved` are the packages that script and failure name.

    `raising` are those that raise the error or that it names. `needed` are others, without whose pins the
    script was seen not to fail so. `signature` is TOML. `lines` are what it printed.
    `affected` is the header's line, from a search.
    """

    body: str
    active: Active
    ending: Ending
    timeout: float
    title: str
    signature: str
    imported: Sequence[str]
    involved: Sequence[str]
    raising: Sequence[str]
    lines: Sequence[str]
    needed: Sequence[str] = ()
    affected: str | None = None

    @property
    def roots(self) -> set[str]:
        """Return the packages that its header pins."""
        return {*self.imported, *self.raising, *self.needed}

    @property
    def pattern(self) -> str | None:
        """None for a signal or a time-out."""
        value = tomllib.loads(f"it = {self.signature}")["it"]
        return value if isinstance(value, str) else None

    @property
    def held(self) -> set[str]:
        """Return the needed packages that would be installed anyway, so that their version counts."""
        return self.active.closure(self.imported).intersection(self.needed)

    @property
    def suspect(self) -> Need | None:
        """Return the pin whose releases are the first to search. It is a suggestion, and no verdict."""
        indirect = [name for name in self.raising if name not in self.imported]
        names = [*sorted(self.held), *indirect, *self.raising, *self.imported]
        return self.active.pin(names[0]) if names else None

    def needing(self, names: Iterable[str]) -> "Adopted":
        return replace(self, needed=sorted({*self.needed, *names}))

    def lacked(self, reason: str) -> set[str]:
        """Return the installed packages whose absence is the reason why its case failed."""
        return set(self.active.providers(_NO_MODULE.findall(reason))) - self.roots


@dataclass(frozen=True)
class Failing:
    """The environment in which the script fails. The active one has no `resolution`."""

    environment: Environment
    python: Path
    resolution: Resolution | None = None


def adopt(
    name: str,
    path: Path,
    failing: Failing,
    body: str,
    signature: str | None,
    timeout: float,
    resolver: Resolver,
    activity: Activity,
) -> Adopted:
    active = Active(inspect(failing.python, "modules"), resolver.facts)
    job = Job(name, body.encode(), timeout, usable_memory(), (), active.facts.env)
    ending, output = run_script(failing.environment, job, activity, f"the script with {failing.python}")
    lines = list(printed_lines(io.BytesIO(output), body.encode()))
    failure = up_to_the_failure(lines)
    _check_is_a_bug(path, failing.python, ending, failure)
    title, symptom = _symptom(ending, lines, signature, output, body)

    uses = [one for one in steps_of([Unit(path, body)]) if isinstance(one, ImportUse) and not one.level]
    imported = active.providers(str(use.imported) for use in uses)
    involved = active.providers(_modules_in(lines))
    raising_lines = [*_raising_lines(failure), *_raising_lines(_up_to_a_workers_error(failure))]
    raising = active.providers(_modules_in(raising_lines))
    return Adopted(body, active, ending, timeout, title, symptom, imported, involved, raising, lines)


def packages_loaded(name: str, draft: Adopted, failing: Failing, activity: Activity) -> list[str]:
    """Run the script once more, and return the packages of all the modules that Python says it loaded."""
    variables = {**draft.active.facts.env, "PYTHONVERBOSE": "1"}
    job = Job(name, draft.body.encode(), draft.timeout, usable_memory(), (), variables)
    _, output = run_script(failing.environment, job, activity, "the script, to see what it loads")
    return draft.active.providers(_LOADED.findall(output.decode(errors="replace")))


def _modules_in(lines: Sequence[str]) -> list[str]:
    return [path.replace("/", ".") for path in _IN_PACKAGE.findall("".join(lines))]


def _up_to_a_workers_error(lines: Sequence[str]) -> Sequence[str]:
    """Return the output up to the error of a process or thread that failed before the script, if any did."""
    exceptions = exceptions_in(lines)
    earlier = failure_before(exceptions[-1], lines) if exceptions else None
    return lines[: earlier.end + 1] if earlier else []


def _raising_lines(lines: Sequence[str]) -> list[str]:
    """Return the innermost frame of the last traceback, and the line of its error."""
    frames = [number for number, line in enumerate(lines) if line.lstrip().startswith('File "')]
    if not frames:
        return []
    error = next((line for line in lines[frames[-1] + 1 :] if line[:1].strip()), "")
    return [lines[frames[-1]], error]


def case_text(adopted: Adopted, pinned: Pinned) -> str:
    body, active, ending = adopted.body, adopted.active, adopted.ending
    imported, involved = adopted.imported, adopted.involved
    pins = pinned.needs
    for_uv = [f'exclude-newer = "{pinned.as_of}"'] if pinned.as_of else []
    if pinned.indexes:
        for_uv += header_lines(pinned.indexes)
    suspects = [one for one in imported if one in involved] or imported or adopted.raising
    seen = {need.name: need.specifier for need in pins if need.name in {*suspects, *involved, *adopted.held}}
    timeout = adopted.timeout if ending.limit else max(120, 60 * math.ceil(ending.seconds / 12))
    title = shortened(_FOLDERS.sub("", redacted(adopted.title)), 100)
    header = [
        f'requires-python = "=={active.python.minor}.*"',
        f"dependencies = {json.dumps([str(need) for need in pins])}",
        *(["", "[tool.uv]", *for_uv] if for_uv else []),
        "",
        "[tool.repro]",
        f"title = {json.dumps(title, ensure_ascii=False)}",
        '# source = "https://example.org/the-report"',
        f"signature = {adopted.signature}",
        f"applies = {_table(dict.fromkeys(suspects, '*'))}",
        *([adopted.affected] if adopted.affected else [_ONLY_SEEN, f"affected = {_table(seen)}"]),
        r"# uses = ['\bSomeApi\b']",
        f"timeout = {timeout:g}",
        f'memory = "{math.ceil(1.25 * ending.peak_memory / 2**30) or 1}G"',
    ]
    comment = "".join(f"# {line}".rstrip() + "\n" for line in ["/// script", *header, "///"])
    first_line = body[: body.find("\n") + 1] if body.startswith("#!") else ""
    # A blank line, or a comment at the top would run on from the header.
    rest = body.removeprefix(first_line)
    return first_line + comment + "\n" * rest.startswith("#") + rest


def under_header_of(case: str, body: str) -> str:
    header = _HEADER.search(case)
    assert header
    return header[0] + body


def body_of(path: Path) -> str:
    text = read_text(path)
    header = _HEADER.search(text)
    if header and "tool.repro" in header[0].lower():
        raise UsageError("is a case already. Copy it into repros/.", path)
    if path.suffix.lower() == ".ipynb":
        raise UsageError("is a notebook. Export it first: jupyter nbconvert --to script", path)
    return _HEADER.sub("", text).rstrip("\n") + "\n"


def run_script(environment: Environment, job: Job, activity: Activity, subject: str) -> tuple[Ending, bytes]:
    capacity = Capacity(usable_cpus(), usable_memory(), 1)
    with tempfile.TemporaryFile() as log:
        result = JobRunner(capacity, activity).run(environment, job, Claim(), log, subject)
        end = result.printed[-OUTPUT_BYTES:]
        log.seek(end.start)
        return result.ending, log.read(len(end))


def _check_is_a_bug(path: Path, python: Path, ending: Ending, lines: Sequence[str]) -> None:
    """Or the case would pass for ever, on a failure that has nothing to do with it."""
    end = printable("".join(lines[-30:]))
    if ending.code in (0, COULD_NOT_TEST) and not ending.limit:
        raise SetupError(f"{shown(path)} does not fail here ({how_it_ended(ending)}), so no case was written")
    if ending.limit == "memory" or FULL_DISK.search(end):
        raise SetupError(f"{shown(path)} ran out of memory or disk, so no case was written")
    if ending.code == 2 and re.search(r"(?im)^usage: ", "".join(lines)):
        raise UsageError("wants arguments, and a case gets none. Put their values into the script.", path)
    if _NO_NETWORK.search(end):
        raise UsageError("needs the network, and a case has none. Make its data up in the script.", path)
    frames = [line for line in lines if line.lstrip().startswith('File "')]
    in_script = bool(frames) and "-packages/" not in frames[-1]
    last = next((line for line in reversed(lines) if line.strip()), "").strip()
    if in_script and last.startswith(("SyntaxError", "IndentationError", "TabError")):
        raise UsageError(f"does not compile: {shortened(last)}", path)
    module = _NO_MODULE.search(last)
    named = [module[1], f"{module[1]}.py"] if module else []
    for name in (*named, *_missing_files(lines)):
        if any(os.path.exists(folder / name) for folder in (path.parent, Path.cwd())):
            raise UsageError(f"needs {name}, and a case runs alone. Put what it needs into the script.", path)
    if module and in_script:
        remedy = "Activate the environment in which the script fails."
        raise UsageError(f"imports {module[1]}, which {python} does not have. {remedy}", path)


def _missing_files(lines: Sequence[str]) -> list[str]:
    """As they would be named from the script's own folder, also where another error came of it."""
    said = [line for line in lines[-200:] if _NO_FILE.search(line) and not line.lstrip().startswith('File "')]
    words = [word for line in said for found in _PATH.findall(line) for word in found if word]
    names = [
        _IN_SCRATCH.sub(
            lambda found: {"home/": f"{os.path.relpath(Path.home())}/", "": "../"}.get(found[1], ""), word
        )
        for word in words
    ]
    return [name for name in names if name and not name.startswith("/")]


def _symptom(
    ending: Ending, lines: Sequence[str], given: str | None, output: bytes, body: str
) -> tuple[str, str]:
    """A title, and the signature as TOML."""
    if ending.limit and not given:
        return "The script does not end", "{ timeout = true }"
    if -ending.code in set(signal.Signals) and not given:
        name = signal.Signals(-ending.code).name
        return f"The script dies by {name}", f'{{ signal = "{name}" }}'
    title, pattern = proposal([printable(line) for line in lines]) or ("", "")
    if hides_its_error(lines) and (not given or _is_in_the_last_line_alone(given, lines)):
        raise SetupError(
            "the script says only that a subprocess failed, as it would for any failure. "
            "Let the subprocess's own error be printed. If that is no traceback, name it with --signature."
        )
    if not (pattern := given or pattern):
        remedy = "Give its check a message, or say what to look for with --signature."
        raise SetupError(f"the script fails ({how_it_ended(ending)}) without saying how. {remedy}")
    match = None if ending.limit else examine(io.BytesIO(output), [pattern], body.encode()).match
    if match is None:
        raise SetupError(
            f"{pattern!r} is not in the script's failure ({how_it_ended(ending)}). Try --signature."
        )
    return match if given else title, _literal_string(pattern)


def _is_in_the_last_line_alone(pattern: str, lines: Sequence[str]) -> bool:
    before = "".join(lines).rstrip().rpartition("\n")[0]
    return bool(spans(pattern, "".join(lines))) and not spans(pattern, before)


def _literal_string(text: str) -> str:
    if not text.isprintable() or "'''" in text or text.endswith("'") or text.startswith("'"):
        return json.dumps(text, ensure_ascii=False)
    return f"'''{text}'''" if "'" in text else f"'{text}'"


def _table(clauses: dict[str, str]) -> str:
    pairs = ", ".join(f'{name} = "{wanted}"' for name, wanted in clauses.items())
    return f"{{ {pairs} }}" if pairs else "{}"
