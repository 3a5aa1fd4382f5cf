# Written by `repro render`.
# Python 3.10 with exactly the pins of requirements.txt. To run a script in it:
#
#   docker build -t bug .
#   docker run --rm -i --init --network none --shm-size 2g -v "$PWD/case.py:/case.py:ro" bug python /case.py

ARG BASE=debian:bookworm-slim
FROM ${BASE}

# Compilers for packages without wheels, and a Python for the installers alone.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    build-essential ca-certificates python3-venv \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 10001 repro

ARG PIP_INDEX_URL
RUN /usr/bin/python3 -m venv /opt/tools \
 && /opt/tools/bin/pip install --no-cache-dir py-rattler==0.30.0 uv==0.13.15 \
 && ln -s /opt/tools/bin/uv /usr/local/bin/uv

# conda-install FOLDER SPEC... takes what neither apt nor uv has from conda-forge.
RUN printf '%s\n' \
    '#!/opt/tools/bin/python' \
    'import asyncio, os, sys, rattler' \
    'async def install(folder, *specs):' \
    '    machine = rattler.VirtualPackage.detect()' \
    '    records = await rattler.solve([os.environ["CONDA_CHANNEL"]], specs, virtual_packages=machine)' \
    '    await rattler.install(records, folder, show_progress=False)' \
    'asyncio.run(install(*sys.argv[1:]))' \
    'os._exit(0)  # its threads can crash an interpreter that is shutting down' \
    > /usr/local/bin/conda-install \
 && chmod +x /usr/local/bin/conda-install

ARG CONDA_CHANNEL=conda-forge
RUN conda-install /opt/python python=3.10 \
 && rm -rf ~/.cache \
 && uv venv --no-cache --python /opt/python/bin/python /opt/venv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

ARG UV_DEFAULT_INDEX
ARG UV_INDEX
ARG UV_INDEX_STRATEGY

# The largest packages come first and alone, so that other images share their layers.
RUN uv pip install --no-deps tensorflow-cpu==2.11.0

# What every case on this stack starts from.
COPY stack.txt /opt/stack.txt
RUN uv pip install --no-deps --exclude-newer 2023-07-01T23:59:59Z -r /opt/stack.txt

# horovod is compiled against the packages above.
COPY recipes/horovod /opt/recipes/horovod
RUN uv pip install --target /tmp/tools --exclude-newer 2023-07-01T23:59:59Z -c /opt/stack.txt \
    setuptools wheel packaging cmake \
 && PATH=/tmp/tools/bin:$PATH PYTHONPATH=/tmp/tools \
    HOROVOD_WITH_TENSORFLOW=1 \
    HOROVOD_WITH_GLOO=1 \
    HOROVOD_WITHOUT_MPI=1 \
    HOROVOD_WITHOUT_PYTORCH=1 \
    HOROVOD_WITHOUT_MXNET=1 \
    CMAKE_POLICY_VERSION_MINIMUM=3.5 \
    CMAKE_TOOLCHAIN_FILE=/opt/recipes/horovod/quick.cmake \
    CPLUS_INCLUDE_PATH=/opt/recipes/horovod \
    CXXFLAGS='-include array -include cstdint -include stdexcept -Wno-template-body' \
    MAKEFLAGS=-j$(nproc) \
    uv pip install --no-deps --no-build-isolation --no-binary horovod horovod==0.28.1 \
 && rm -rf /tmp/tools

# Exactly the lock: this adds, replaces and removes.
COPY requirements.txt /opt/requirements.txt
RUN uv pip sync --allow-empty-requirements --exclude-newer 2023-07-01T23:59:59Z /opt/requirements.txt

USER repro
WORKDIR /home/repro
CMD ["python"]
