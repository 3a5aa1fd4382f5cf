"""Installing what an environment's own packages do not bring of CUDA."""

from pathlib import Path

from harness.core.errors import SetupError
from harness.core.facts import CUDA_WHEELS, Cuda
from harness.resolve.interpreters import install_from_conda_forge
from harness.resolve.uv import Uv


def install_cuda(cuda: Cuda, folder: Path, packages: Path, uv: Uv, python: Path) -> None:
    """Fill `folder` for the environment that has this interpreter and these site-packages."""
    if cuda.conda:
        install_from_conda_forge(f"CUDA {cuda.version}", folder, cuda.conda, uv.settings.here)
    if cuda.wheels:
        uv.install(python, cuda.wheels, None, more_options=[f"--target={folder / CUDA_WHEELS}"])
    for name, pattern in cuda.links.items():
        placeholder, _, relative_pattern = pattern.partition("/")
        root = folder if placeholder == "{cuda}" else packages
        files = list(root.glob(relative_pattern))
        if not files:
            raise SetupError(f"cannot set up CUDA {cuda.version}: no file matches {pattern}")
        (folder / name).mkdir(parents=True, exist_ok=True)
        for file in files:
            (folder / name / file.name).unlink(missing_ok=True)
            (folder / name / file.name).symlink_to(file)
