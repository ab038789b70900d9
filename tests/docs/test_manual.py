"""The manual agrees with the code."""

import os
import re
from pathlib import Path

import pytest
from django.apps import apps

from payments.base import guards
from payments.base.errors import Code
from payments.base.failures import Failure
from payments.events import catalog

ROOT = Path(__file__).parents[2]
DIAGRAM = re.compile(r"(<!-- states:(\S+) -->\n).*?(<!-- /states -->)", re.DOTALL)


def draw(found):
    edges = [(a, b) for a, b in guards.edges(apps.get_model(found[2])) if a != b]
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


@pytest.mark.parametrize(
    ("name", "words"), [("api.md", Code), ("providers.md", Failure), ("webhooks.md", catalog.TYPES)]
)
def test_every_code_and_event_type_is_explained(name, words):
    page = (ROOT / "docs" / name).read_text()
    assert [word for word in words if f"`{word}`" not in page] == []
