"""The reference pages keep up with the code."""

import dataclasses
import inspect
import re
import runpy
from pathlib import Path

import pytest

from fair_core import Candidate, Fitted, Sample, Split, Step, Task
from fair_core.hookspecs import Specs
from fair_core.metrics import Outcome
from fair_core.testing import BACKBONE_CHECKS, METHOD_CHECKS

ROOT = Path(__file__).resolve().parents[2]
HOOKS = (ROOT / "docs" / "hooks.md").read_text(encoding="utf-8")


def test_the_page_of_methods_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "methods_page.py"))["page"]()
    stored = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")
    assert stored == page, "Run: python scripts/methods_page.py"


def test_each_hook_is_listed_with_its_arguments():
    for name, spec in inspect.getmembers(Specs, inspect.isfunction):
        arguments = ", ".join(f"`{argument}`" for argument in list(inspect.signature(spec).parameters)[1:])
        assert re.search(rf"^\| `{name}` \|.*\| {arguments} \|", HOOKS, re.MULTILINE), name


@pytest.mark.parametrize("cls", [Task, Sample, Step, Split, Fitted, Candidate, Outcome])
def test_each_field_that_a_hook_sees_is_described(cls):
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", HOOKS))))
    assert {field.name for field in dataclasses.fields(cls)} <= words


def test_each_check_is_described():
    for check in (*METHOD_CHECKS, *BACKBONE_CHECKS):
        assert f"| `{check.__name__}` |" in HOOKS
