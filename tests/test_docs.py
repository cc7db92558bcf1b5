import re
import runpy

import pytest
from helpers import ROOT, python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_reference_tables_match_the_code(page):
    text = page.read_text(encoding="utf-8")
    assert runpy.run_path(str(ROOT / "docs/generate.py"))["filled"](text) == text, "run: python docs/generate.py"


@every_page
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_in_the_docs_runs(tmp_path):
    blocks = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]
    assert blocks
    python("\n".join(blocks), cwd=tmp_path)
