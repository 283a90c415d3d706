from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from scenes import DOUBT, NO, STRONG, observation
from selenium.webdriver import ActionChains, Keys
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
from metatoken_node.types import Box, HeatMap, Pedestrian, Position, Reason, Score, Sighting

pytestmark = pytest.mark.browser
TITLE = '</script><img src=x onerror="document.title=1">'
PERSON = (Label(Box(10, 200, 40, 280), True),)
DOUBTED, CLEARED, ALARMED = (20, 21, 130, 131), (22, 23), (110,)
WALKING, BLIND = range(40, 50), range(60, 65)


def write_run(folder, count, finishes=True):
    """Each frame's red level is 16 times the last digit of its number."""
    clips, filtering = ClipEncoder(count), Filtering(FilterConfig())
    with (
        closing(VerdictFiles(folder, TITLE, clips.clips())) as files,
        closing(LineFile(folder / "observations.jsonl")) as saved,
    ):
        for number in range(count):
            seen = observation(NO)
            p = STRONG if number in ALARMED else DOUBT if number in DOUBTED else 0.09999
            causes = ("baseline", 1.25), ("boxes", 3.2), ("vlm", -1.5), ("evidence_1", -1.5)
            scores = [Score(p, "no", causes), *seen.scores[1:]]
            if number in WALKING:
                walker = Pedestrian(Box(400, 200, 430, 280), 0.93, None, Position(60.0 - number, 0))
                seen, scores[1] = replace(seen, people=(walker,)), Score(STRONG, "yes")
            scores[2] = Reason.BLIND if number in BLIND else scores[2]
            heat = (HeatMap(seen.regions[3], np.full((2, 2), 255, np.uint8)),)
            sightings = (Sighting(TITLE, 0.75),) * (number == 7)
            seen = replace(
                seen, scores=tuple(scores), heat=heat, sightings=sightings, box_source="boxes"
            )
            step = Step(
                number,
                number * 10**8,
                seen,
                PERSON if number in DOUBTED + CLEARED else (),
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
    assert pixel(browser, 600, 100)[0] == pytest.approx(16 * (number % 10), abs=6)


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def until(browser, condition):
    WebDriverWait(browser, 20, 0.02).until(lambda _: condition())


def test_the_top_tells_the_length_the_people_the_nearest_and_what_is_unknown(browser, report):
    visit(browser, report, 0)
    for words in (
        "15.0 s 150 frames",
        "People seen\n1 ",
        "11.0 m P1 at 4.9 s",
        "blind 1%",
        "2 called clear 4 missed as unknown, 12 false alarms",
    ):
        assert words in text(browser, "totals")


def test_every_frame_in_which_someone_was_called_clear_is_a_stop(browser, report):
    visit(browser, report, 0)
    for key, number in zip("mmmmCF", (20, 22, 23, 130, 23, 23), strict=True):
        press(browser, key)
        await_frame(browser, number)
    assert "called clear" in text(browser, "verdicts")


def test_a_card_says_what_each_source_did_and_adds_up(browser, report):
    visit(browser, report, 110)
    for words in (
        "false alarm",
        "95%, reaches the 50% that raises the alarm",
        "place and light. +1.3",
        "The detector found nobody. +3.2",
        "said no. That answer is wrong with a chance of 95%. \N{MINUS SIGN}1.5",
    ):
        assert words in text(browser, "verdicts")
    visit(browser, report, 0)
    assert "9.999%, is below the 10.000%" in text(browser, "verdicts")


def test_events_lead_to_their_frames_and_a_person_is_followed(browser, report):
    visit(browser, report, 0)
    buttons = {each.text: each for each in browser.find_elements("css selector", "#list button")}
    assert {
        "Unknown: blind\nfrom 6.0 s to 6.4 s",
        "far_left: called clear\nfrom 2.2 s to 2.3 s",
        "far_left: false alarm\nat 11.0 s",
    } <= buttons.keys()
    buttons["P1. Best score 0.93, nearest 11.0 m\nfrom 4.0 s to 4.9 s"].click()
    await_frame(browser, 40)
    press(browser, Keys.RIGHT)
    await_frame(browser, 41)
    browser.refresh()
    await_frame(browser, 41)
    assert "Score 0.93, 19.0 m away" in text(browser, "followed")
    press(browser, Keys.ESCAPE)
    until(browser, lambda: not text(browser, "followed"))
    picture = browser.find_element("id", "picture")
    ActionChains(browser).move_to_element_with_offset(
        picture, 0.15 * picture.size["width"], 0
    ).click().perform()
    until(browser, lambda: "Following P1" in text(browser, "followed"))


def test_the_timeline_tells_what_is_under_the_pointer(browser, report):
    visit(browser, report, 0)
    whole = browser.find_element("id", "whole")
    browser.execute_script("arguments[0].scrollIntoView()", whole)
    width, height = whole.size["width"], whole.size["height"]
    x = 92 + 62.5 / 150 * (width - 92) - width / 2
    ActionChains(browser).move_to_element_with_offset(whole, x, 55 - height / 2).perform()
    assert text(browser, "tip") == "6.2 s, frame 62\nclose_left: unknown, blind"


def test_keys_work_whatever_was_clicked_or_typed_in(browser, report):
    visit(browser, report, 0)
    browser.find_element("id", "show-boxes").click()
    press(browser, Keys.RIGHT)
    await_frame(browser, 1)
    browser.find_element("id", "frame").send_keys("0", Keys.RIGHT)
    await_frame(browser, 11)
    browser.find_element("id", "forward").click()
    press(browser, Keys.SPACE)
    assert text(browser, "play") == "Pause"


def test_a_pause_is_kept_in_the_address_and_play_at_the_end_starts_again(browser, report):
    visit(browser, report, 149)
    press(browser, Keys.SPACE)
    until(browser, lambda: 2 < int(browser.find_element("id", "frame").get_property("value")) < 149)
    press(browser, Keys.SPACE)
    until(browser, lambda: "149" not in browser.current_url.partition("#")[2])
    number = browser.find_element("id", "frame").get_property("value")
    assert pixel(browser, 600, 100)[0] == pytest.approx(16 * int(number[-1]), abs=6)
    browser.refresh()
    await_frame(browser, number)


def test_in_a_narrow_window_the_cards_are_beside_the_picture(browser, report):
    browser.set_window_size(900, 800)
    try:
        visit(browser, report, 0)
        assert browser.find_element("id", "verdicts").location["y"] < 300
    finally:
        browser.set_window_size(1400, 1000)


def test_the_heat_map_can_be_shown(browser, report):
    visit(browser, report, 0)
    assert pixel(browser, 1000, 800)[2] < 10
    browser.find_element("id", "show-heat").click()
    until(browser, lambda: pixel(browser, 1000, 800)[2] > 100)


@pytest.mark.parametrize("kind", ["video", "details", "summary"])
def test_a_report_that_is_cut_inside_a_line_shows_its_whole_clips(browser, report, tmp_path, kind):
    page = report.read_bytes()
    (tmp_path / "cut.html").write_bytes(page[: page.rindex(f'class="{kind}">'.encode()) + 60])
    visit(browser, tmp_path / "cut.html", 99)
    assert "100 frames" in text(browser, "totals")


def test_users_text_stays_text_and_nothing_is_fetched(browser, report):
    visit(browser, report, 5)
    assert browser.title == TITLE
    assert TITLE in text(browser, "verdicts")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert [each for each in browser.get_log("browser") if each["level"] == "SEVERE"] == []


def test_a_sighting_has_a_card_on_its_frame_and_a_row_in_the_timeline(browser, report):
    visit(browser, report, 7)
    assert f"{TITLE}: a chance of 75%" in text(browser, "verdicts")
    assert browser.execute_script("return rows.slice(4)") == [TITLE]
    assert "likely there" in text(browser, "legend")


def test_a_refiltered_report_keeps_the_pictures(browser, report, tmp_path):
    refilter(SavedRun(report.parent, None), Config(filter={"far_clear_below": 0}), tmp_path)
    visit(browser, tmp_path / "report.html", 107)
    assert "unknown: doubtful" in text(browser, "verdicts")
    assert pixel(browser, 100, 100)[0] == pytest.approx(112, abs=6)


def test_an_interrupted_run_says_so(browser, tmp_path):
    visit(browser, write_run(tmp_path, 3, finishes=False), 2)
    assert "stopped early" in text(browser, "notices")
