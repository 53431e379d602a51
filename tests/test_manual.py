"""The manual's examples run, its commands and options exist, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from trajseg_db.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(name):
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL)


def commands(group, prefix=""):
    found = {}
    for name, command in group.commands.items():
        found |= commands(command, f"{name} ") if hasattr(command, "commands") else {prefix + name: command}
    return found


COMMANDS = commands(typer.main.get_command(app))


@pytest.fixture
def shell(db_url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAJSEG_DB", db_url)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    def run(script):
        done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
        assert done.returncode == 0, script + done.stderr

    return run


def test_the_tutorial_works(db, shell):
    for language, text in examples("tutorial.md"):
        if language == "sh":
            shell(text)
        for statement in text.split(";\n")[:-1] if language == "sql" else ():
            assert db.driver.execute(statement).rowcount > 0, statement
    hours = db.value("SELECT sum(hours) FROM trajseg.daily_totals('boats') WHERE label = 'fishing'")
    truly = Path("boats.csv").read_text().count(",fishing") / 60 * 5  # two boats in ten keep their labels
    assert hours == pytest.approx(truly, rel=0.2)
    assert db.value("SELECT count(*) FROM trajseg.places") == 5


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_python_examples_work(shell):
    shell("trajseg demo --save boats.csv")
    names = {}
    for _, text in examples("python.md"):
        exec(text, names)
    with names["db"] as db:
        assert db.datasets() == ["boats", "copy"]
        assert "Home port" in set(names["boats"].places().name)
        assert names["boats"].export("out.csv", "places").read_text().count("Home port") == 1
        assert names["boats"].qgis().exists()
    assert names["again"].label_of_fix.tolist() == names["last"].predicted.tolist()


def test_the_command_examples_work(db, shell):
    shell("trajseg demo")
    for _, text in examples("cli.md"):
        shell(text)
    assert db.value("SELECT current_segmentation FROM trajseg.datasets") == "harbour"


def test_every_command_is_listed():
    reference = (ROOT / "docs" / "cli.md").read_text("utf-8")
    assert [name for name in COMMANDS if f"`trajseg {name}" not in reference] == []


@each_page
def test_documented_commands_and_options_exist(page):
    for name, rest in re.findall(
        r"(?m)(?:^|`|bin/)trajseg ((?:db )?[a-z-]+)([^`#&|\n]*)", page.read_text("utf-8")
    ):
        if name in COMMANDS:
            known = {
                "--help",
                *(flag for one in COMMANDS[name].params for flag in one.opts + one.secondary_opts),
            }
            assert set(re.findall(r"(?<= )--[a-z-]+", rest)) <= known, name + rest


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}, (
                anchor
            )
