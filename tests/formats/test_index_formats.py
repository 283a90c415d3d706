"""An index of each format version, of two made-up frames. These folders never change."""

import json
import shutil
from pathlib import Path

import pytest
from scenes import run

from metatoken_node.fleet import tables

FOLDERS = sorted(Path(__file__).parent.glob("index-*"))


def test_the_newest_version_has_a_folder():
    assert FOLDERS[-1].name == f"index-{tables.FORMAT_VERSION}"


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda each: each.name)
def test_an_index_is_searched_and_joined_again_whole(folder, tmp_path, capsys):
    index = shutil.copytree(folder, tmp_path / "index")
    assert tables.join_parts(index) == 2
    for stored in folder.glob("*.parquet"):
        earlier = tables.read_table(stored)
        assert tables.read_table(index / stored.name, earlier.column_names).equals(earlier)
    for query in (["--where", "dark", "--page", tmp_path / "a.html"], ["--like", "drive:1"]):
        assert run("search", folder, *query, "--json") == 0
        [hit] = json.loads(capsys.readouterr().out)["hits"]
        assert (hit["recording"], hit["frame"], hit["start_s"]) == ("/drives/drive", 1, 1)


def test_a_later_version_is_refused(tmp_path, capsys):
    (tmp_path / tables.MANIFEST).write_text('{"format_version": 99}')
    assert run("search", tmp_path, "a bus") == 1
    assert "has index format 99" in capsys.readouterr().err
