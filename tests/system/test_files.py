import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from metatoken_node.system.files import built_once


def test_an_interrupted_build_leaves_no_file(tmp_path):
    def write(path):
        path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        built_once(tmp_path / "model", write)
    assert {path.name for path in tmp_path.iterdir()} <= {"model.lock"}


def test_a_killed_build_is_done_again(tmp_path):
    script = (
        "import os, pathlib, sys; from metatoken_node.system.files import built_once; "
        "built_once(pathlib.Path(sys.argv[1]), "
        "lambda path: (path.write_text('half'), os.kill(os.getpid(), 9)))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "model"]).returncode == -9
    path = built_once(tmp_path / "model", lambda path: path.write_text("whole"))
    assert path.read_text() == "whole"


def test_concurrent_builders_build_once_and_all_get_the_whole_file(tmp_path):
    builds = []

    def write(path):
        builds.append(path.write_text("half"))
        time.sleep(0.1)
        path.write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: built_once(tmp_path / "m", write).read_text(), range(4)))
    assert (len(builds), texts) == (1, ["whole"] * 4)


@pytest.mark.parametrize("damaged", ["wholE", "who", ""])
def test_a_file_that_has_changed_is_built_again(tmp_path, damaged):
    built_once(tmp_path / "m", lambda path: path.write_text("whole")).write_text(damaged)
    assert built_once(tmp_path / "m", lambda path: path.write_text("whole")).read_text() == "whole"
