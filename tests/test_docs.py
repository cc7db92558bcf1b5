import inspect
import re
import runpy

import pytest

import asobi
import asobi.perception
from tests.support import ROOT
from tests.support.helpers import python

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_reference_tables_match_the_code(page):
    text = page.read_text(encoding="utf-8")
    assert runpy.run_path(str(ROOT / "docs/generate.py"))["filled"](text) == text, "run: python docs/generate.py"


def table(name):
    return runpy.run_path(str(ROOT / "docs/generate.py"))["rows_of"](name)[1:]


def test_named_rows_share_a_line_of_the_table():
    assert [row[:2] for row in table("asobi.envs.goalie.layouts:DiveAction")] == [
        ["0", "`go`"],
        ["1", "`relax`"],
        ["2–21", "`goals.{left_shoulder_pitch, …, head_tilt}`"],
    ]


def test_a_choice_has_a_line_for_each_action():
    moves = table("asobi.envs.goalie.task:DecisionTask.action_layout")
    assert moves == [["0", "hold"], ["1", "squat"], ["2", "dive left"], ["3", "dive right"]]


@every_page
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], target


def test_the_python_in_the_docs_runs(tmp_path):
    blocks = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    assert blocks
    python("\n".join(blocks), cwd=tmp_path)


@pytest.mark.parametrize("module", [asobi, asobi.perception], ids=lambda module: module.__name__)
def test_every_public_name_and_method_has_a_docstring(module):
    for name in module.__all__:
        thing = getattr(module, name)
        assert thing.__doc__ and not thing.__doc__.startswith(f"{name}("), name
        for member, value in vars(thing).items():
            if not member.startswith("_") and (inspect.isroutine(value) or isinstance(value, property)):
                assert value.__doc__, f"{name}.{member}"
