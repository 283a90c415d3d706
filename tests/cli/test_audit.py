import json
from contextlib import closing

import numpy as np
import pytest
from containers import stamps
from primaries import write_audited_bag
from scenes import NOBODY, WALKER, excerpt, run, seeing
from selenium.webdriver.support.wait import WebDriverWait

from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.observations import observation_line
from metatoken_node.outputs.steps import Step
from metatoken_node.recordings import open_recording

FOUND, GHOST = ("person", WALKER, 0.8), ("person", NOBODY, 0.6)
ANSWERS = {0: [FOUND], 1: [FOUND], 2: [], 3: [], 6: [FOUND, GHOST], 7: [FOUND]}


def lines(path):
    return list(map(json.loads, path.read_text().splitlines()))


@pytest.fixture
def audit(tmp_path):
    """Audits eight frames in which a saved run has seen one pedestrian."""
    (tmp_path / "saved").mkdir()
    with closing(LineFile(tmp_path / "saved" / "observations.jsonl")) as file:
        for number, stamp_ns in enumerate(stamps(8)):
            file.write(observation_line(Step(number, stamp_ns, seeing(WALKER))))

    def audit(*options, answers=ANSWERS, size=(480, 640), name="drive"):
        if not (bag := tmp_path / name).exists():
            write_audited_bag(bag, [np.full((*size, 3), 90, np.uint8)] * 8, answers)
        return run("audit", bag, "--saved", tmp_path / "saved", "--out", tmp_path / "out", *options)

    return audit


def test_misses_ghosts_and_gaps_are_told_apart_with_no_model(audit, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert audit("--primary", "/boxes") == 0
    assert not (tmp_path / "cache").exists()
    keys = "frame", "stamp_ns", "kind", "box", "score", "event"
    found = [tuple(map(each.get, keys)) for each in lines(tmp_path / "out" / "disagreements.jsonl")]
    assert found == [
        (2, stamps(8)[2], "missed", list(WALKER), 0.95, 1),
        (3, stamps(8)[3], "missed", list(WALKER), 0.95, 1),
        (6, stamps(8)[6], "ghost", list(NOBODY), 0.998, 2),
    ]
    events = {each["kind"]: each for each in lines(tmp_path / "out" / "events.jsonl")}
    assert (events["missed"]["frames"], events["missed"]["duration_s"]) == (2, 0.1)
    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert (summary["frames"], summary["gaps"], summary["longest_gap_s"]) == (8, 2, 0.2)
    assert summary["latency_s"]["median"] == 0.25
    assert summary["recall"] == summary["by_size"]["over 20%"]["recall"] == 0.6667
    assert (summary["ghost_rate"], summary["by_size"]["5 to 10%"]["recall"]) == (0.2, None)


@pytest.mark.parametrize(("rate", "status"), [("0.34", 0), ("30%", 3), ("0", 3)])
def test_fail_over_sets_the_exit_status(audit, rate, status):
    assert audit("--fail-over", rate) == status


def test_a_primary_at_another_scale_is_refused_until_its_size_is_given(audit, tmp_path, capsys):
    halved = {at: [("person", np.divide(WALKER, 2).tolist(), 0.9)] for at in range(8)}
    assert audit(answers=halved) == 1
    assert "another scale, of about 320x240" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert audit("--primary-size", "320x240", "--fail-over", "0") == 0


def test_a_run_on_another_recording_is_refused_and_earlier_results_stay(audit, tmp_path, capsys):
    assert audit() == 0
    before = {each: each.read_bytes() for each in (tmp_path / "out").iterdir()}
    assert audit("--overwrite", size=(240, 320), name="other") == 1
    assert "is not a run on" in capsys.readouterr().err
    assert {each: each.read_bytes() for each in (tmp_path / "out").iterdir()} == before


def test_the_frames_in_dispute_export_as_a_model_labelled_drive(audit, tmp_path, capsys):
    assert audit("--export", tmp_path / "relabel") == 0
    exported = open_recording(tmp_path / "relabel")
    assert exported.description.model_labelled
    assert [{(each.box, each.is_pedestrian) for each in frame.labels} for frame in exported] == [
        {(WALKER, True)},
        {(WALKER, True)},
        {(WALKER, True), (NOBODY, False)},
    ]
    assert audit("--export", tmp_path / "relabel", "--overwrite") == 1
    assert "is not empty" in capsys.readouterr().err


@pytest.mark.browser
def test_the_report_lists_events_with_crops_that_lead_to_their_frames(audit, tmp_path, browser):
    assert audit() == 0
    browser.get((tmp_path / "out" / "report.html").as_uri())

    def shows(frame):
        body = browser.find_element("tag name", "body")
        WebDriverWait(browser, 20).until(lambda _: body.get_attribute("data-frame") == frame)

    shows("0")
    assert "Estimated recall: 67%" in browser.find_element("id", "audit").text
    buttons = browser.find_elements("css selector", "#events button")
    crops = [each.find_element("tag name", "img").get_property("naturalWidth") for each in buttons]
    assert crops == [192, 192]
    next(each for each in buttons if "ghost" in each.text).click()
    shows("6")
    browser.find_element("id", "previous-miss").click()
    shows("2")
    assert not [each for each in browser.get_log("browser") if each["level"] == "SEVERE"]


def test_the_models_find_a_pedestrian_whom_the_labels_have_lost(data, tmp_path):
    drive = excerpt(data / "driving" / "jaad-0044", tmp_path / "drive", [30, 31, 32])
    labels = json.loads((drive / "labels.json").read_text())
    lost = max(
        (each for each in labels["annotations"] if each["image_id"] == 32),
        key=lambda each: each["bbox"][3],
    )
    labels["annotations"].remove(lost)
    (tmp_path / "primary.json").write_text(json.dumps(labels))
    given = "audit", drive, "--primary", tmp_path / "primary.json", "--out"
    assert run(*given, tmp_path / "out") == 0
    found = lines(tmp_path / "out" / "disagreements.jsonl")
    left, top, width, height = lost["bbox"]
    expected = pytest.approx([left, top, left + width, top + height], abs=height / 4)
    assert [(each["frame"], each["kind"]) for each in found if each["box"] == expected] == [
        (1, "missed")
    ]
    assert run(*given, tmp_path / "again", "--saved", tmp_path / "out") == 0
    assert lines(tmp_path / "again" / "disagreements.jsonl") == found
