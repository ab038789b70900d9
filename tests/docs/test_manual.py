"""The manual agrees with the code."""

import os
import re
from pathlib import Path

import pytest
from django.apps import apps

from payments.base import guards
from payments.base.errors import Code

ROOT = Path(__file__).parents[2]
DIAGRAM = re.compile(r"(<!-- states:(\S+) -->\n).*?(<!-- /states -->)", re.DOTALL)


def draw(found):
    edges = sorted(guards.edges(apps.get_model(found[2])))
    lines = "".join(f"    {source} --> {target}\n" for source, target in edges)
    return f"{found[1]}```mermaid\nstateDiagram-v2\n{lines}```\n{found[3]}"


@pytest.mark.parametrize("name", ["payments.md", "wallets.md"])
def test_state_diagrams_are_drawn_from_the_transitions(name):
    page = ROOT / "docs" / name
    drawn, diagrams = DIAGRAM.subn(draw, page.read_text())
    if os.environ.get("REDRAW"):
        page.write_text(drawn)
    assert diagrams
    assert page.read_text() == drawn


def test_every_error_code_is_explained():
    page = (ROOT / "docs/api.md").read_text()
    assert [code for code in Code if f"`{code}`" not in page] == []
