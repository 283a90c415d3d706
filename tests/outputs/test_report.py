from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scenes import NO, STRONG, observation
from selenium.webdriver.support.wait import WebDriverWait

from metatoken_node.camera.labels import Label
from metatoken_node.config import Config, FilterConfig
from metatoken_node.fusion.filtering import Filtering
from metatoken_node.outputs.lines import LineFile
from metatoken_node.outputs.observations import observation_line
from metatoken_node.outputs.report.pictures import ClipEncoder
from metatoken_node.outputs.results import VerdictFiles
from metatoken_node.outputs.steps import Step
from metatoken_node.tools.refilter import SavedRun, refilter
from metatoken_node.types import Box, HeatMap, Score, Sighting

pytestmark = pytest.mark.browser
TITLE = '</script><img src=x onerror="document.title=1">'
PERSON = (Label(Box(10, 200, 40, 280), True),)
MISSED, ALARMED = (20, 21, 22, 130), (110,)


def write_run(folder, count, finishes=True):
    """Each frame's red level is 16 times the last digit of its number."""
    clips, filtering = ClipEncoder(count), Filtering(FilterConfig())
    with (
        closing(VerdictFiles(folder, TITLE, clips.clips())) as files,
        closing(LineFile(folder / "observations.jsonl")) as saved,
    ):
        for number in range(count):
            seen = observation(NO)
            score = Score(STRONG if number in ALARMED else NO, "no", (("evidence_1", -1.5),))
            heat = (HeatMap(seen.regions[3], np.full((2, 2), 255, np.uint8)),)
            sightings = (Sighting(TITLE, 0.75),) * (number == 7)
            seen = replace(seen, scores=(score, *seen.scores[1:]), heat=heat, sightings=sightings)
            step = Step(
                number,
                number * 10**8,
                seen,
                PERSON if number in MISSED else (),
                TITLE if number == 5 else None,
            )
            clips.add(np.full((48, 64, 3), (16 * (number % 10), 0, 0), np.uint8))
            files.write(step, filtering.update(seen, step.stamp_ns))
            saved.write(observation_line(step))
        if finishes:
            files.finish([])
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("report"), 150)


def await_frame(browser, number):
    script = "return document.body.dataset.frame"
    WebDriverWait(browser, 20, 0.02).until(lambda _: browser.execute_script(script) == str(number))


def visit(browser, report, number):
    browser.get("about:blank")
    browser.get(f"{report.as_uri()}#frame={number}")
    await_frame(browser, number)


def pixel(browser, x, y):
    script = "return [...picture.getContext('2d').getImageData(...arguments, 1, 1).data]"
    return browser.execute_script(script, x, y)


def text(browser, name):
    return browser.find_element("id", name).text


@pytest.mark.parametrize("number", [0, 7, 99, 100, 143])
def test_the_picture_is_that_of_the_frame_shown(browser, report, number):
    visit(browser, report, number)
    assert pixel(browser, 100, 100)[0] == pytest.approx(16 * (number % 10), abs=6)


def test_it_jumps_between_misses_and_false_alarms_and_says_why(browser, report):
    visit(browser, report, 0)
    assert "4 missed, 1 false alarms" in text(browser, "totals")
    for button, number in [("next-miss", 20), ("next-miss", 130), ("previous-alarm", 110)]:
        browser.find_element("id", button).click()
        await_frame(browser, number)
    for words in (
        "false alarm",
        "0.950 reaches 0.500",
        "said no; wrong with probability 0.95",
        "strongest patch -1.50",
    ):
        assert words in text(browser, "verdicts")


def test_the_heat_map_can_be_hidden(browser, report):
    visit(browser, report, 0)
    assert pixel(browser, 1000, 800)[2] > 100
    browser.find_element("id", "show-heat").click()
    WebDriverWait(browser, 20, 0.02).until(lambda _: pixel(browser, 1000, 800)[2] < 10)


def test_users_text_stays_text_and_nothing_is_fetched(browser, report):
    visit(browser, report, 5)
    assert browser.title == TITLE
    assert TITLE in text(browser, "verdicts")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert [each for each in browser.get_log("browser") if each["level"] == "SEVERE"] == []


def test_a_sighting_has_a_card_on_its_frame_and_a_row_in_the_timeline(browser, report):
    visit(browser, report, 7)
    assert f"{TITLE}: probability 0.75" in text(browser, "verdicts")
    assert browser.execute_script("return rows.slice(4)") == [TITLE]
    assert text(browser, "likely")


def test_a_refiltered_report_keeps_the_pictures(browser, report, tmp_path):
    refilter(SavedRun(report.parent, None), Config(filter={"far_clear_below": 0}), tmp_path)
    visit(browser, tmp_path / "report.html", 107)
    assert "unknown: doubtful" in text(browser, "verdicts")
    assert pixel(browser, 100, 100)[0] == pytest.approx(112, abs=6)


def test_an_interrupted_run_says_so(browser, tmp_path):
    visit(browser, write_run(tmp_path, 3, finishes=False), 2)
    assert "stopped early" in text(browser, "notices")
