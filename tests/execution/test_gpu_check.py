"""Which frameworks the GPU check asks, and what it makes of their answers. The frameworks are stand-ins."""

import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.support.gpus import HOPPER, WORKING_TORCH, fake_cards
from tests.support.projects import FAILS, PYTHON

FALLS_BACK = WORKING_TORCH + "Tensor.device = 'cpu'"
REFUSED = "the GPU is not usable: RuntimeError: torch computed on cpu"


@pytest.fixture(autouse=True)
def gpu_machine(project):
    project.matrix("stacks: {}\nrunners: {cpu: {}, gpu: {gpus: 1}}")
    fake_cards(project, HOPPER)


def run_on_the_gpu(project, index, torch, body, **keys):
    index.wheel("torch", "1.0", code=torch)
    project.case("ours", body, dependencies=["torch"], **keys)
    return project.repro("run", "--runner", "gpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("torch", "outcome", "reason"),
    [
        (FAILS, "reproduced", "KeyError: 'the bug'"),
        (f"{WORKING_TORCH}def ones(shape, device): {FAILS}", "reproduced", "KeyError: 'the bug'"),
        (f"{WORKING_TORCH}if has_card: {FAILS}", "error", "the GPU is not usable: KeyError: 'the bug'"),
        (FALLS_BACK, "error", REFUSED),
    ],
    ids=["never imports", "never computes", "imports only without the card", "falls back"],
)
def test_only_a_failure_that_needs_the_card_is_the_gpus(project, index, torch, outcome, reason):
    cell = run_on_the_gpu(project, index, torch, "import torch\ntorch.ones(1, 'cuda')").cell()

    assert cell["outcome"] == outcome
    assert cell["reason"] == reason


@pytest.mark.slow
@pytest.mark.parametrize(
    "use",
    [
        "__import__('tor' + 'ch')",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import tor' + 'ch'], check=True)",
        "import subprocess, sys; subprocess.run([sys.executable, '-c', 'import torch'], env={'A': 'b'})",
    ],
    ids=["by a computed name", "in a child", "in a child with its own variables"],
)
def test_a_fall_back_is_found_however_the_framework_is_imported(project, index, use):
    cell = run_on_the_gpu(project, index, FALLS_BACK, f"{use}\n{FAILS}").cell()

    assert cell["outcome"] == "error"
    assert cell["reason"] == REFUSED


def test_a_framework_that_the_script_only_looks_for_is_not_imported(project, index):
    body = f"import importlib.util\nassert importlib.util.find_spec('torch')\n{FAILS}"

    run = run_on_the_gpu(project, index, FALLS_BACK + "\nprint('torch was imported')", body)

    assert run.cell()["outcome"] == "reproduced"
    assert "torch was imported" not in run.log()


def test_a_framework_that_only_the_script_can_import_is_not_known_to_use_the_gpu(project, index):
    torch = "import os\nos.environ['MENDED']"

    cell = run_on_the_gpu(project, index, torch, "import os\nos.environ['MENDED'] = '1'\nimport torch").cell()

    assert cell["outcome"] == "error"
    assert "it is not known whether torch used the GPU" in cell["reason"]


def test_a_script_that_gets_further_than_the_check_is_not_known_to_use_the_gpu(project, index):
    cell = run_on_the_gpu(
        project, index, "def ones(shape): pass", f"import torch\ntorch.ones(1)\n{FAILS}"
    ).cell()

    assert cell["outcome"] == "error"
    assert "it is not known whether torch used the GPU" in cell["reason"]


HIDES = "os.environ['CUDA_VISIBLE_DEVICES'] = ''"


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        (f"{HIDES}\nimport torch", "error"),
        (f"import torch\n{HIDES}", "error"),
        ("import torch\nos.system('CUDA_VISIBLE_DEVICES= python -c \"import torch\"')", "reproduced"),
    ],
    ids=["before the import", "after it", "only from a worker"],
)
def test_a_card_that_is_hidden_while_the_script_runs_is_noticed(project, index, body, outcome):
    run = run_on_the_gpu(project, index, WORKING_TORCH, f"import os\n{body}\n{FAILS}")

    assert run.cell()["outcome"] == outcome


def test_a_scripts_own_python_path_and_sitecustomize_still_hold(project, index):
    own = project.write("own/sitecustomize.py", "MARK = 'ours'").parent
    workaround = f'[tool.repro.workarounds.path]\nsummary = "Mine."\nenv = {{ PYTHONPATH = "{own}" }}'
    body = f"import sys, torch\nif not hasattr(sys.modules.get('sitecustomize'), 'MARK'): {FAILS}"

    run = run_on_the_gpu(project, index, WORKING_TORCH, body, tables=workaround)

    assert run.outcomes("variant") == {"bug": "reproduced", "path": "clean"}


@pytest.mark.slow
def test_a_gate_is_blocked_on_the_gpu_as_on_the_cpu_and_refuses_a_fall_back(project, index):
    index.wheel("torch", "1.0", code=f"import dep\n{WORKING_TORCH}\nTensor.device = dep.DEVICE")
    index.wheel("jax", "0.4.8", code="raise ModuleNotFoundError('jax requires jaxlib')")
    index.wheel("dep", "1.0", code="DEVICE = 'cuda:0'")
    index.wheel("dep", "1.1", code="DEVICE = 'cuda:0'")
    index.wheel("dep", "1.2", code="DEVICE = 'cpu'")
    index.wheel("dep", "2.0", code="raise ImportError('gone')")
    project.write("requirements.txt", "torch==1.0\njax==0.4.8\ndep==1.0\n")
    project.write("train.py", "import torch\nprint(torch.NAME)")

    def gate(version, *options):
        return project.repro(
            "gate", "--upgrade", f"dep=={version}", "--python", PYTHON, "--runner", "gpu", *options
        )

    assert gate("1.1", "--script", "train.py").code == 0
    assert gate("2.0", "--script", "train.py").code == 1
    only_imported = gate("1.2")
    project.write("train.py", "__import__('tor' + 'ch')")
    with_own_path = gate("1.2", "--check", "PYTHONPATH=src python train.py")
    for fallen_back in (only_imported, with_own_path):
        assert fallen_back.code == 3
        assert REFUSED in fallen_back.output


@pytest.mark.slow
def test_a_teams_tensorflow_cpu_is_no_fall_back_beside_a_framework_on_the_card(project, index):
    index.wheel("torch", "1.0", code=WORKING_TORCH)
    index.wheel("tensorflow", "2.17.0")
    index.wheel("tensorflow-cpu", "2.17.0", module="tensorflow")
    index.wheel("dep", "1.0")
    index.wheel("dep", "1.1")
    project.write("train.py", "import tensorflow")

    def gate(*lines):
        project.write("requirements.txt", "\n".join(["dep==1.0", "tensorflow-cpu==2.17.0", *lines]))
        return project.repro(
            "gate", "--upgrade", "dep==1.1", "--python", PYTHON, "--runner", "gpu", "--no-run"
        )

    assert gate("torch==1.0").code == 0
    assert gate().code == 3


def activate_environment_with(project, tmp_path, *requirements):
    project.variables["VIRTUAL_ENV"] = str(tmp_path / "mine")
    for command in (["venv", "-p", sys.executable, tmp_path / "mine"], ["pip", "install", *requirements]):
        subprocess.run([find_uv_bin(), *command], env=project.variables, check=True)


@pytest.mark.slow
def test_a_real_framework_that_falls_back_to_the_cpu_is_refused_before_the_script(project, tmp_path):
    activate_environment_with(project, tmp_path, "jax==0.6.2")
    project.case("one", f"import jax\nprint('the script ran')\n{FAILS}")

    run = project.repro("run", "--backend", "current")

    assert run.code == 3
    assert run.outcomes("runner") == {"cpu": "reproduced", "gpu": "error"}
    assert run.cell(runner="gpu")["reason"] == "the GPU is not usable: RuntimeError: jax computed on cpu"
    assert "the script ran" not in run.log(runner="gpu")
    assert "GPU check: compiled" in run.log(runner="gpu")

    proof = project.repro("prove-gpu", "--backend", "current")

    assert proof.code == 1
    assert "failed  jax 0.6.2: the GPU check passes on NVIDIA H100" in proof.output
    assert "jax computed on cpu" in proof.output


@pytest.mark.slow
@pytest.mark.parametrize(("hidden_card_is", "code"), [("cpu", 0), ("gpu", 1)])
def test_the_proof_trains_with_what_is_installed_and_needs_a_refusal(project, tmp_path, hidden_card_is, code):
    # This is a real JAX, whose CPU is made to say that it is a GPU.
    activate_environment_with(project, tmp_path, "jax==0.6.2")
    (jax_init,) = (tmp_path / "mine").glob("lib/*/site-packages/jax/__init__.py")
    text = jax_init.read_text()
    # uv links its files to its cache, which an edit in place would change too.
    jax_init.unlink()
    platform = f"'gpu' if __import__('os').environ['CUDA_VISIBLE_DEVICES'] == '0' else '{hidden_card_is}'"
    jax_init.write_text(
        f"{text}\nimport types\n"
        f"type(numpy.ones(1)).devices = lambda self: [types.SimpleNamespace(platform={platform})]\n"
    )

    proof = project.repro("prove-gpu", "--backend", "current", UV_OFFLINE="1")

    assert proof.code == code
    assert "ok      jax 0.6.2: a case trains on the card" in proof.output
    assert ("ok      jax 0.6.2: with the card hidden, the cell is refused" in proof.output) == (code == 0)


@pytest.mark.slow
def test_a_framework_that_cannot_be_imported_does_not_pass_the_proofs_check(project, index, tmp_path):
    index.wheel("torch", "1.0", code="raise ImportError('libcudnn.so.9')")
    index.wheel("numpy", "1.0")
    activate_environment_with(project, tmp_path, "torch", "numpy")

    proof = project.repro("prove-gpu", "--backend", "current")

    assert proof.code == 1
    assert "failed  torch 1.0: the GPU check passes" in proof.output


@pytest.mark.slow
def test_nothing_is_proved_without_a_card_or_a_framework(project):
    without_framework = project.repro("prove-gpu", "--backend", "current")
    without_card = project.repro("prove-gpu", CUDA_VISIBLE_DEVICES="-1")

    assert without_framework.code == 3
    assert without_card.code == 3
    assert "has none of tensorflow, jax, torch" in without_framework.output
    assert "there is no GPU to prove" in without_card.output
