"""The reference pages leave nothing out."""

import re
from pathlib import Path

from django.core.management import get_commands, load_command_class
from django.core.management.base import BaseCommand

from config import cli

ROOT = Path(__file__).parents[2]
COMMANDS = (ROOT / "docs/commands.md").read_text()
OURS = [name for name, app in get_commands().items() if (ROOT / app.partition(".")[0]).is_dir()]


def options(command):
    return set(re.findall(r"--[a-z-]+", command.create_parser("paykeel", "any").format_usage()))


def test_every_setting_is_in_its_page():
    source = "".join(file.read_text() for file in (ROOT / "config/settings").glob("*.py"))
    names = re.findall(r'(?:read\.\w+|_optional_server)\(\s*"([A-Z_]+)"', source)
    listed = re.findall(r"^\| `([A-Z_]+)`", (ROOT / "docs/settings.md").read_text(), re.MULTILINE)
    assert set(listed) == {*names, "PAYKEEL_HOME"}


def test_every_command_is_in_its_page_and_in_the_help():
    in_help = re.findall(r"^  (\w+)  ", cli.USAGE, re.MULTILINE)
    assert "serve" in OURS
    assert set(OURS) - set(in_help) == set()
    assert set(in_help) - set(re.findall(r"(?:`|\./run )(\w+)", COMMANDS)) == set()


def test_every_option_is_beside_its_command():
    missing = []
    for name in OURS:
        row = re.search(rf"^\| `{name}\b.*", COMMANDS, re.MULTILINE)[0]
        if "[OPTIONS]" in row:  # They are in the page that it links to.
            row = (ROOT / "docs" / re.search(r"\w+\.md", row)[0]).read_text()
        ours = options(load_command_class(get_commands()[name], name)) - options(BaseCommand())
        missing += [f"{name} {option}" for option in ours if option not in row]
    assert missing == []
