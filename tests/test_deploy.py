import importlib.util
import re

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


def test_the_build_probes_for_dependencies_with_a_module_that_exists():
    """Otherwise every build would install a copy of the package over the user's own."""
    [module] = re.findall(r'"import (\S+)"', (ROOT / "cmake" / "interpreter.cmake").read_text())
    assert importlib.util.find_spec(module)
