"""conda's environment.yml, and what `conda list --export` writes."""

import json


def test_a_conda_environment_and_a_conda_export(project, read):
    project.write(
        "environment.yml",
        """
        channels: [conda-forge]
        dependencies:
          - python=3.10.4=h12debd9_0
          - _libgcc_mutex=0.1=main
          - sqlite=3.41
          - harfbuzz=4.3.0=hd55b92a_0
          - conda-forge::numpy=1.23
          - scipy >=1.8, <1.11
          - matplotlib-base=3.7.1=py310h1128e8f_1
          - tensorflow-gpu=2.10.0=h30adc30_0
          - librosa==0.10.0
          - six=1.15.0
          - pip:
              - six==1.16.0
        """,
    )
    project.write(
        "export.txt",
        "# platform: linux-64\npython=3.9.1=h1_0\nzlib=1.2.13=h5eee18b_0\nabsl-py=1.4.0=pypi_0\n",
    )

    reading = read("environment.yml")

    assert reading.listing.python == "==3.10"
    assert reading.lines == [
        "librosa==0.10.0",
        "matplotlib==3.7.1",
        "numpy==1.23.*",
        "scipy<1.11,>=1.8",
        "six==1.16.0",
        "tensorflow==2.10.0",
    ]
    assert [note.rpartition(": ")[2] for note in reading.required.notes if "Left out" in note] == [
        "_libgcc_mutex",
        "sqlite",
        "harfbuzz",
    ]
    assert read("export.txt").lines == ["absl-py==1.4.0"]


def test_condas_builds_brackets_and_own_names(project, read):
    specs = ["tensorflow=2.15.0=cuda*", "jaxlib=*=*cuda*", "numpy[version='>=1.2,<2']", "ray-rllib=2.9.0"]
    project.write("environment.yml", json.dumps({"dependencies": [*specs, "cpuonly", "pytorch-cuda=12.1"]}))

    reading = read("environment.yml")

    assert reading.lines == ["jaxlib", "numpy<2,>=1.2", "ray[rllib]==2.9.0", "tensorflow==2.15.0"]
    assert reading.listing.left_out == {"cpuonly": "*", "pytorch-cuda": "12.1.*"}


def test_a_glob_in_a_conda_build_makes_no_python_package_of_a_native_one(project, read):
    project.write("e.yml", "dependencies: [h5py=*=nompi*, fftw=3.3=mpi_*, blas=1.0=mkl, zstd=1.5=hfc55251_0]")

    reading = read("e.yml")

    assert reading.lines == ["h5py"]
    assert reading.listing.left_out == {"fftw": "==3.3 mpi", "blas": "==1.0 mkl", "zstd": "==1.5"}
