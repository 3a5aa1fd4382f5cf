"""This machine's library path, without the CUDA that would take the place of an environment's own."""

import os
import re
from pathlib import Path

# The libraries of NVIDIA's toolkit. Those of its driver, such as libcuda, are not among them.
_CUDA_LIBRARY = re.compile(
    r"lib(cudart|cublas|cudnn|cufft|cufile|cupti|curand|cusolver|cusparse|nccl|nvjitlink|nvrtc|nvshmem"
    r"|nvtoolsext|nvvm)[\w-]*\.so",
    re.IGNORECASE,
)


def without_cuda(library_path: str, scratch: Path) -> str:
    """Return the path with each folder that has CUDA replaced by links to its other files, in `scratch`.

    The driver or a Python's own library may lie beside a CUDA, so such a folder cannot simply be left out.
    """
    folders = []
    for number, folder in enumerate(library_path.split(":")):
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        not_cuda = [name for name in names if not _CUDA_LIBRARY.match(name)]
        if len(not_cuda) == len(names):
            folders.append(folder)
        elif not_cuda:
            link_folder = scratch / str(number)
            link_folder.mkdir(parents=True)
            for name in not_cuda:
                (link_folder / name).symlink_to(Path(folder, name).absolute())
            folders.append(str(link_folder))
    return ":".join(folders)
