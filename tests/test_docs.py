"""The manual's examples, as they stand in it."""

import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from containers import stamps, write_bag, write_waymo_v1
from PIL import Image
from primaries import write_audited_bag
from scenes import ROOT, run

from metatoken_node import Config
from metatoken_node.cli.arguments import build_parser
from metatoken_node.outputs.video import VideoWriter

PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for path in (ROOT / "README.md", ROOT / "models" / "README.md", *sorted(ROOT.glob("docs/*.md")))
}
# These need labelled drives, minutes, or a board. Other tests run them on less.
PARSED_ONLY = ("label", "calibrate", "evaluate", "bench", "doctor")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


@pytest.fixture
def inputs(streets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = streets[10:11]
    with closing(VideoWriter(Path("drive.mp4"))) as video:
        video.write(images[0], *stamps(1))
    next(write_bag(tmp_path / "bag", images, "mcap").glob("*.mcap")).rename("drive.mcap")
    next(write_audited_bag(tmp_path / "both", images, {0: []}).glob("*.mcap")).rename(
        "detected.mcap"
    )
    write_waymo_v1(tmp_path, images)
    Image.fromarray(images[0]).save("street.jpg")
    Path("params.yaml").write_text((ROOT / "launch" / "camera.yaml").read_text())


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "sh")])
def test_commands_run(page, inputs):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(re.sub(r"\$\(.*?\)", "MANY", line), comments=True) or [""]
        if program == "echo":
            subprocess.run(line, shell=True, check=True)
        elif program in ("scripts/run", "metatoken") and arguments:
            command = build_parser().parse_args(arguments).command
            assert command.startswith(PARSED_ONLY) or run(*arguments) == 0, line


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "python")])
def test_python_runs(page, inputs, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
        assert capsys.readouterr().out


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "yaml")])
def test_configs_load(page, tmp_path):
    for block in blocks(page, "yaml"):
        (tmp_path / "c.yaml").write_text(block)
        assert Config.load(tmp_path / "c.yaml") != Config()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]
