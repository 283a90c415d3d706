import csv
import json

import numpy as np
import pytest
from made_up import add_recording
from scenes import run
from scipy.special import expit

from metatoken_node.fleet.index import Index
from metatoken_node.fleet.proxy import asked_sparingly
from metatoken_node.fleet.tables import join_parts

HOSTILE = '/drives/<img src=x onerror="alert(1)">, =1+1.mp4'
NEAR = {"pedestrians": 1, "p_person": 0.9, "nearest_m": 8, "pedestrian_regions": ["Lane"]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    day = [{"gist": [1, at % 2, 0]} for at in range(250)]
    for at, chance in {98: 0.8, 99: 0.9, 101: 0.95, 102: 0.4, 200: 0.5, 249: 0.6}.items():
        day[at]["p_bus"] = chance
    day[7] |= NEAR | {"nearest_m": 30, "pedestrian_regions": ["far_left"]}
    night = [{"dark": True, "gist": [0, at % 2, 1], "missed": 0, "ghosts": 0} for at in range(20)]
    night[0]["p_bus"], night[15]["ghosts"], night[9]["blind"] = 0.7, 2, True
    night[4] |= NEAR
    add_recording(folder, "/drives/day.mp4", day)
    add_recording(folder, HOSTILE, night)
    join_parts(folder)
    return folder


@pytest.fixture
def search(folder, capsys):
    def search(*options):
        assert run("search", folder, *options, "--json") == 0
        hits = json.loads(capsys.readouterr().out)["hits"]
        keys = "first_frame", "frame", "last_frame"
        return [
            ("night" if each["recording"] == HOSTILE else "day", *map(each.get, keys))
            for each in hits
        ]

    return search


@pytest.mark.parametrize("query", ["a bus", "Buses", " Is there a BUS in the image?"])
def test_a_run_of_frames_is_one_event_and_none_crosses_recordings(search, query):
    assert search(query) == [
        ("day", 98, 101, 101),
        ("night", 0, 0, 0),
        ("day", 249, 249, 249),
        ("day", 200, 200, 200),
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["a bus", "--where", "dark"], [("night", 0)]),
        (["a bus", "--where", "not dark", "--top", 1], [("day", 101)]),
        (["--where", "Pedestrian within 10m"], [("night", 4)]),
        (["--where", "pedestrian in lane"], [("night", 4)]),
        (["--where", "pedestrian", "--where", "light"], [("day", 7)]),
        (["--where", "blind"], [("night", 9)]),
        (["--where", "disagreement"], [("night", 15)]),
        (["--where", "missed"], []),
        (["a dog"], []),
        (["Is it snowing?", "--where", "blind", "--where", "light"], []),
    ],
)
def test_conditions_are_exact_and_need_no_model(search, options, expected, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert [(name, best) for name, _, best, _ in search(*options)] == expected
    assert not any(tmp_path.iterdir())


def test_a_long_stretch_is_a_few_events(search):
    assert [each[1:4:2] for each in search("--where", "light")][:2] == [(0, 30), (34, 64)]


def test_like_finds_the_frames_that_resemble_one(search):
    assert search("--like", "day.mp4:3", "--top", 1)[0][:3] == ("day", 1, 1)
    assert [each[0] for each in search("--like", f"{HOSTILE}:2", "--top", 1)] == ["night"]


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ([], "give a query"),
        (["a bus", "--like", "day.mp4:1"], "give a query"),
        (["--where", "wet"], "is no condition"),
        (["--where", "pedestrian in kerb"], "there are Lane, far_left"),
        (["--like", "other.mp4:1"], "no recordings"),
        (["x" * 121], "the limit is 120"),
    ],
)
def test_mistakes_are_named(folder, options, why, capsys):
    assert run("search", folder, *options) == 1
    assert why in capsys.readouterr().err


def test_a_name_stays_text_in_csv_and_on_the_page(folder, tmp_path, capsys):
    options = "a bus", "--where", "dark", "--page", tmp_path / "hits.html"
    assert run("search", folder, *options, "--csv") == 0
    [row] = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["recording"], row["score"]) == (HOSTILE, "0.7")
    page = (tmp_path / "hits.html").read_text()
    assert (page.count("<img"), page.count("<details>")) == (1, 1)
    assert run("search", folder, *options) == 1


def test_a_few_answers_find_most_of_the_best_frames(tmp_path):
    random = np.random.default_rng(0)
    gists = random.normal(size=(3000, 24))
    truth = expit(gists @ random.normal(size=24) / 3 + random.normal(0, 0.2, 3000) - 4)
    add_recording(tmp_path, "/long.mp4", [{"gist": each} for each in gists])
    join_parts(tmp_path)
    asked = []

    def ask(rows):
        asked.extend(rows)
        return truth[rows]

    found = asked_sparingly(Index(tmp_path), np.arange(3000), ask, 300)
    assert len(asked) == len(set(asked)) == np.isfinite(found).sum() == 300
    assert np.isfinite(found[np.argsort(-truth)[:20]]).sum() >= 18
