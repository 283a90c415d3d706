import subprocess
import sys

import pytest
from ruamel.yaml import YAML
from scenes import ROOT

from metatoken_node import Config


def read(name):
    return YAML(typ="safe").load(ROOT / "deploy" / name)


@pytest.mark.parametrize("name", ["launch/camera.yaml", "deploy/params.yaml"])
def test_shipped_parameter_files_fit_the_schema(name):
    config = Config.load(ROOT / name)
    assert config.camera().topic == "front/image_raw"
    assert config.model.prepared_only == name.startswith("deploy")


def test_compose_confines_the_node():
    service = read("compose.yaml")["services"]["metatoken"]
    assert service["user"] == "10001"
    assert "models:/models:ro" in service["volumes"]
    assert "health" in service["healthcheck"]["test"]
    assert service["mem_limit"]


def test_k3s_confines_the_node():
    pod = read("k3s.yaml")["spec"]["template"]["spec"]
    [container] = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert {"name": "models", "mountPath": "/models", "readOnly": True} in container["volumeMounts"]
    assert "health" in container["readinessProbe"]["exec"]["command"]
    assert container["resources"]["limits"]["memory"]


def unmet(folder, **versions):
    """What the build would install, if these came first on Python's path."""
    for name, version in versions.items():
        (folder / f"{name}-{version}.dist-info").mkdir()
        (folder / f"{name}-{version}.dist-info" / "METADATA").write_text(
            f"Name: {name}\nVersion: {version}"
        )
    command = [sys.executable, ROOT / "cmake" / "dependencies.py"]
    return subprocess.check_output(command, env={"PYTHONPATH": str(folder)}, text=True).splitlines()


def test_the_build_installs_nothing_over_packages_that_need_a_driver_to_import(tmp_path):
    (tmp_path / "llama_cpp.py").write_text("raise OSError('libcuda.so.1')")
    assert unmet(tmp_path, onnxruntime_gpu="1.20.0", onnxruntime="0.1") == []


def test_the_build_keeps_to_numpy_1_and_to_the_gpus_onnx_runtime(tmp_path):
    wanted = unmet(tmp_path, numpy="1.21.5", onnxruntime_gpu="1.20.0")
    assert {"numpy>=1.26", "numpy<2", "scikit-learn>=1.6"} <= set(wanted)
    assert not [each for each in wanted if each.startswith("onnxruntime")]
