"""Empty wheels that let a nightly build meet other packages' requirements on the released name.

uv has no way to say that one package provides another. So it gets an empty wheel with the released
name and the nightly's version, which requires the nightly. All bounds are then checked as usual.
The wheel is never installed.
"""

import io
import zipfile

from harness.core.facts import Family
from harness.system.cache import cache_folder
from harness.system.files import write_atomically


def stand_ins(family: Family, version: str) -> list[str]:
    """Return the family's empty wheels as constraints, which hold only for a name that something requires."""
    return [f"{name} @ {_wheel_url(name, version, family)}" for name in (family.name, *family.members)]


def _wheel_url(name: str, version: str, family: Family) -> str:
    stem = f"{name.replace('-', '_')}-{version}"
    path = cache_folder("wheels") / f"for-{family.nightly}" / f"{stem}-py3-none-any.whl"
    if not path.exists():
        requirement = f"Requires-Dist: {family.nightly}=={version}"
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as wheel:
            metadata = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n{requirement}\n"
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            wheel.writestr(f"{stem}.dist-info/RECORD", "")
        write_atomically(path, content.getvalue())
    return path.as_uri()
