# Written by `repro render`.
# Python 3.11 with exactly the pins of requirements.txt, for a GPU. To run a script in it:
#
#   docker build -t bug .
#   docker run --rm -i --init --network none --shm-size 2g --gpus all -v "$PWD/case.py:/case.py:ro" bug python /case.py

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
RUN conda-install /opt/python python=3.11 \
 && rm -rf ~/.cache \
 && uv venv --no-cache --python /opt/python/bin/python /opt/venv
ENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1

ARG UV_DEFAULT_INDEX
ARG UV_INDEX
ARG UV_INDEX_STRATEGY

# The largest packages come first and alone, so that other images share their layers.
RUN uv pip install --no-deps \
    nvidia-cublas-cu12==12.3.4.1 \
    nvidia-cuda-cupti-cu12==12.3.101 \
    nvidia-cuda-nvcc-cu12==12.3.107 \
    nvidia-cuda-nvrtc-cu12==12.3.107 \
    nvidia-cuda-runtime-cu12==12.3.101 \
    nvidia-cudnn-cu12==8.9.7.29 \
    nvidia-cufft-cu12==11.0.12.1 \
    nvidia-curand-cu12==10.3.4.107 \
    nvidia-cusolver-cu12==11.5.4.101 \
    nvidia-cusparse-cu12==12.2.0.103 \
    nvidia-nccl-cu12==2.19.3 \
    nvidia-nvjitlink-cu12==12.3.101
RUN uv pip install --no-deps tensorflow==2.16.1

# What every case on this stack starts from.
COPY stack.txt /opt/stack.txt
RUN uv pip install --no-deps --exclude-newer 2024-09-03T23:59:59Z -r /opt/stack.txt

# Exactly the lock: this adds, replaces and removes.
COPY requirements.txt /opt/requirements.txt
RUN uv pip sync --allow-empty-requirements --exclude-newer 2024-09-03T23:59:59Z /opt/requirements.txt

# CUDA 12.3 is looked for in another place than it is installed in.
RUN ls /opt/venv/lib/python3.11/site-packages/nvidia/*/lib/*.so* \
 && mkdir -p /opt/cuda/lib \
 && ln -sf /opt/venv/lib/python3.11/site-packages/nvidia/*/lib/*.so* /opt/cuda/lib

# CUDA 12.3 is looked for in another place than it is installed in.
RUN ls /opt/venv/lib/python3.11/site-packages/nvidia/cuda_nvcc/bin/ptxas \
 && mkdir -p /opt/cuda/bin \
 && ln -sf /opt/venv/lib/python3.11/site-packages/nvidia/cuda_nvcc/bin/ptxas /opt/cuda/bin
ENV PATH=/opt/cuda/bin:$PATH

ENV LD_LIBRARY_PATH="/opt/cuda/lib"

USER repro
WORKDIR /home/repro
CMD ["python"]
