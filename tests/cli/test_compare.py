import json
import shlex
from contextlib import closing

import pytest
from scenes import DOUBT, NO, STRONG, config_file, observation, run

from metatoken_node import __version__
from metatoken_node.camera.labels import Label
from metatoken_node.cli.arguments import JOBS, build_parser
from metatoken_node.cli.options import OPTIONS
from metatoken_node.config import FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.observations import ObservationFile
from metatoken_node.outputs.results import VerdictFiles
from metatoken_node.outputs.steps import Step
from metatoken_node.types import Box

PERSON = (Label(Box(10, 200, 40, 280), True),)


def write_results(folder, chances, labels=PERSON):
    """Ten seconds apart, with someone in far_left."""
    filtering = Filtering(FilterConfig())
    with (
        closing(VerdictFiles(folder, "", iter(()))) as files,
        closing(ObservationFile(folder / "observations.jsonl")) as saved,
    ):
        for number, p in enumerate(chances):
            step = Step(number, number * 10**10, observation(p), labels)
            result = filtering.update(step.observation, step.stamp_ns)
            for sink in (files, saved):
                sink.write(step, result)
    return folder


def printed(capsys, *arguments):
    capsys.readouterr()
    assert run(*arguments) == 0
    return capsys.readouterr().out


def test_a_difference_on_every_drive_is_told_and_its_frames_are_listed(tmp_path, capsys):
    for drive in range(6):
        write_results(tmp_path / "a" / f"d{drive}", [STRONG, NO, STRONG, DOUBT])
        write_results(tmp_path / "b" / f"d{drive}", [STRONG, STRONG, STRONG, DOUBT])
    text = printed(capsys, "compare", tmp_path / "a", tmp_path / "b")
    assert "B is better on F1 and false clear.\nThe data cannot tell them apart on unknown." in text
    assert "d0 frame 1, far_left: clear -> pedestrian (someone is there)" in text
    found = json.loads(printed(capsys, "compare", tmp_path / "b", tmp_path / "a", "--json"))
    assert found["better"] == {"f1": "A", "false_clear": "A", "unknown": None}
    assert found["figures"]["B less A"]["false_clear"] == {"value": 0.25, "low": 0.25, "high": 0.25}
    assert len(found["changes"]) == 6


@pytest.mark.parametrize("count", [3, 8])
def test_a_difference_on_one_drive_alone_cannot_be_told(tmp_path, capsys, count):
    for drive in range(count):
        write_results(tmp_path / "a" / f"d{drive}", [STRONG, STRONG if drive else NO])
        write_results(tmp_path / "b" / f"d{drive}", [STRONG, STRONG])
    text = printed(capsys, "compare", tmp_path / "a", tmp_path / "b")
    assert "cannot tell" in text
    assert "is better on" not in text


def test_a_refilter_is_compared_and_scored_as_it_was_saved(tmp_path, capsys):
    first = write_results(tmp_path / "out", [STRONG, DOUBT] * 6)
    config = config_file(tmp_path, filter={"far_clear_below": 0.4})
    assert run("refilter", first, "--config", config, "--out", tmp_path / "try") == 0
    text = printed(capsys, "compare", first, tmp_path / "try")
    assert "A is better on false clear.\nB is better on unknown." in text
    assert "12 stretches of 10 s" in text
    lines = printed(capsys, "evaluate", tmp_path / "try").splitlines()
    assert len(lines) < 15
    assert max(map(len, lines)) <= 100
    assert next(each for each in lines if "called clear" in each).split()[6] == "50.0%"
    figures = json.loads(printed(capsys, "evaluate", first, "--json"))
    assert figures["scenes"]["far"]["recall"]["value"] == 0.5


def test_results_of_other_frames_or_without_labels_say_so(tmp_path, capsys):
    first = write_results(tmp_path / "a" / "x", [STRONG], labels=None)
    assert run("evaluate", first) == run("compare", first, tmp_path / "b") == 1
    said = capsys.readouterr().err
    assert "had no labels" in said
    assert "holds no results" in said


def test_every_option_has_help_and_every_command_an_example_that_parses(capsys):
    assert all(len(each["help"]) > 8 for each in OPTIONS.values())
    for name, command in (each for own in JOBS.values() for each in own.items()):
        assert build_parser().parse_args([name, *shlex.split(command.example)]).command == name
        with pytest.raises(SystemExit):
            run(name, "--help")
        assert f"metatoken {name} {command.example}" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        run("--version")
    assert capsys.readouterr().out == f"metatoken {__version__}\n"
