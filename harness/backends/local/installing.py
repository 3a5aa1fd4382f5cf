"""Installing packages so that an environment holds each release's own bytes.

uv links the same files into its cache and into all of a user's environments, so an edit in one of them is in
every later one too. A package that does not match its RECORD is therefore installed again, from a cache that
only the harness uses. That leaves the user's edit, and their cache, as they are.
"""

import contextlib
import glob
import json
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.backends.local.inventory import BYTECODE, Inventory, KnownDigests
from harness.backends.local.records import unconfirmed_files
from harness.core.activity import Activity
from harness.core.errors import SetupError
from harness.core.text import digest
from harness.resolve.resolution import Resolution
from harness.resolve.resolver import Resolver
from harness.resolve.uv import Uv
from harness.system.cache import cache_folder, locking_entry
from harness.system.files import write_atomically
from harness.system.threads import in_background

# Beside each package's own cache: the files that did not match its RECORD even when they were new.
_AS_RELEASED = "as-released.json"


class PackageInstaller:
    """Installs packages with uv, and replaces those whose files do not match their RECORD."""

    def __init__(self, resolver: Resolver, activity: Activity) -> None:
        self._resolver = resolver
        self._activity = activity
        # Most of the files of a run's environments are the same. The next run reads each of them again.
        self._already_read: KnownDigests = {}

    def install(
        self,
        folder: Path,
        resolved: Resolution,
        requirements: Mapping[str, str],
        *,
        copy: bool = False,
        compile_bytecode: Callable[[], None] = lambda: None,
    ) -> Inventory:
        """Install these requirements, given under their packages' names, and return what the files hold.

        `compile_bytecode` runs while the files are read, which takes one CPU, and again if any are replaced.
        """
        uv = self._resolver.uv_for(resolved.request.indexes)
        installation = _Installation(
            uv, resolved, requirements, copy, Inventory(folder, None if copy else self._already_read)
        )
        archives = self._resolver.local_archives(resolved)
        # Otherwise uv takes what it unpacked or built from an earlier file of that name.
        installation.run(list(requirements), anew=[name for name in requirements if name in archives])
        reading = in_background(installation.inventory.update)
        compile_bytecode()
        reading.result()
        unconfirmed = unconfirmed_files(installation.inventory)
        for name, files in unconfirmed.items():
            _remove_bytecode(folder, files)
            self._restore_original(installation, name, files)
        if unconfirmed:
            compile_bytecode()
        if self._resolver.local_archives(resolved, afresh=True) != archives:
            raise SetupError(
                "a wheel or source archive on this machine changed during the run. Run it again."
            )
        return installation.inventory

    def _restore_original(
        self, installation: "_Installation", name: str, unconfirmed: dict[str, str]
    ) -> None:
        resolved = installation.resolved
        build = self._resolver.build_digests(resolved).get(name)
        key = digest(
            installation.requirements[name], resolved.request.python.minor, build, resolved.origins()
        )
        try:
            as_released = installation.install_original(
                name, cache_folder("originals") / f"{name}-{key[:16]}"
            )
        except SetupError as failure:
            cause = f"{name} in uv's cache does not match its RECORD, and cannot be fetched again: {failure}"
            raise SetupError(cause, failure.transcript) from None
        if unconfirmed != as_released:
            self._activity.notice(
                f"Files of {name} were edited or deleted in uv's cache, perhaps through another environment. "
                f"The release's own are used instead. `uv cache clean {name}` mends the cache."
            )


@dataclass(frozen=True)
class _Installation:
    """The requirements of one environment, and the inventory of what is installed there so far."""

    uv: Uv
    resolved: Resolution
    requirements: Mapping[str, str]
    copy: bool
    inventory: Inventory

    def run(self, names: Sequence[str], anew: Sequence[str], cache: Path | None = None) -> None:
        """Have uv install these packages."""
        lines = [self.requirements[name] for name in names]
        hashes = {line: self.resolved.request.hashes_of(line) for line in lines}
        options = [f"--reinstall-package={name}" for name in anew]
        if self.copy:
            options.append("--link-mode=copy")
        if cache:
            options.append(f"--cache-dir={cache}")
        python = self.inventory.folder / "bin/python"
        self.uv.install(python, lines, self.resolved.build_date, hashes, options)

    def install_original(self, name: str, own_cache: Path) -> dict[str, str]:
        """Install a package again from a cache of its own, and return its files that still do not match."""
        with locking_entry(own_cache):
            with contextlib.suppress(OSError, ValueError):
                as_released = json.loads((own_cache / _AS_RELEASED).read_bytes())
                # This cache too can be edited, by way of one of the harness's environments.
                if self._reinstall(name, own_cache) == as_released:
                    return dict(as_released)
            shutil.rmtree(own_cache, ignore_errors=True)
            unconfirmed = self._reinstall(name, own_cache)
            write_atomically(own_cache / _AS_RELEASED, json.dumps(unconfirmed))
            return unconfirmed

    def _reinstall(self, name: str, own_cache: Path) -> dict[str, str]:
        self.run([name], anew=[name], cache=own_cache / "uv")
        self.inventory.update()
        return unconfirmed_files(self.inventory).get(name, {})


def _remove_bytecode(folder: Path, files: Iterable[str]) -> None:
    """Remove what was compiled from these files. Python could take it for that of their replacements."""
    for name in files:
        source = folder / name
        if source.suffix == ".py":
            for compiled in (source.parent / BYTECODE).glob(f"{glob.escape(source.stem)}.*.pyc"):
                compiled.unlink()


def drop_originals() -> None:
    """Remove the packages' own caches. An environment keeps the files that it links to."""
    for own_cache in cache_folder("originals").iterdir():
        if own_cache.is_dir():
            with locking_entry(own_cache):
                shutil.rmtree(own_cache, ignore_errors=True)
