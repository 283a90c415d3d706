import os
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import islice

import pytest
from scenes import DATA, ROOT
from selenium import webdriver

from metatoken_node import Config, Describer, Detector
from metatoken_node.recordings import open_recording
from metatoken_node.sources.models import Models

OFFLINE = (
    "headless disable-gpu disable-quic no-first-run "
    "disable-background-networking disable-component-update disable-sync"
)


def pytest_configure():
    """Each worker keeps to its own cores, since a model's threads wait on each other."""
    if worker := os.environ.get("PYTEST_XDIST_WORKER"):
        cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) % len(cores) :: count])


def pytest_runtest_setup(item):
    if os.environ.get("SKIP_SLOW") and item.get_closest_marker("slow"):
        pytest.skip("slow, and SKIP_SLOW is set")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_logreport(report):
    """A worker cannot send captured output that names a file in Latin-1."""
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the labelled data is not at {DATA}")
    return DATA


@pytest.fixture(scope="session")
def clip():
    script = ROOT / "scripts" / "sample_clip.py"
    return subprocess.check_output([sys.executable, script], text=True).strip()


@pytest.fixture(scope="session")
def streets(clip):
    """Real 640x272 frames, no two alike, that need no labelled data."""
    return [frame.image for frame in islice(open_recording(clip), 140, 240, 5)]


@pytest.fixture(scope="session")
def street(streets):
    return streets[10]


@pytest.fixture(scope="session")
def portrait(clip):
    """A man in a suit. A description's words vary with the processor, but it always names him."""
    return next(islice(open_recording(clip), 31, None)).image


@pytest.fixture(scope="session")
def models():
    with closing(Models(Config())) as models:
        yield models


@pytest.fixture(scope="session")
def model(models):
    return models.vlm


@pytest.fixture(scope="session")
def detector_for(models):
    """Makes a detector for a camera with these settings, without loading the models again."""

    def make(horizon=0.5, **camera):
        return Detector(Config(cameras={"front": camera}), horizon=horizon, models=models)

    return make


@pytest.fixture(scope="session")
def describer():
    with Describer() as describer:
        yield describer


@pytest.fixture(scope="module")
def own_outputs(models, tmp_path_factory):
    """A cache with the converted models, and none of their outputs."""
    folder = tmp_path_factory.mktemp("cache")
    (folder / "metatoken" / "models").mkdir(parents=True)
    for converted in (models.vlm.store.folder, models.boxes.store.folder):
        (folder / "metatoken" / "models" / converted.name).symlink_to(converted)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder))
        yield


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in OFFLINE.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_window_size(1400, 1000)
        yield browser
