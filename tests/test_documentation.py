"""Docstring examples, the manual's code blocks and the example scripts all run."""

import doctest
import importlib
import pkgutil
import re
import runpy
from pathlib import Path

import pytest
from helpers import quietly

import jaxmle as mle
from jaxmle.cli.commands import run

ROOT = Path(__file__).parent.parent
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if ">>>" in page.read_text("utf-8")
]


def test_docstrings():
    names = [module.name for module in pkgutil.walk_packages(mle.__path__, "jaxmle.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 5
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    blocks = "\n".join(re.findall(r"```pycon\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    test = doctest.DocTestParser().get_doctest(blocks, {}, page.name, str(page), 0)
    result = quietly(
        doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run, test
    )
    assert result.attempted
    assert not result.failed


def test_tutorial_script(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "tutorial.py"))["main"](tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        path.name for path in ROOT.glob("docs/figures/*") if path.stem != "speed"
    }


def test_command_line_page(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "command.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    Path("lives.csv").write_text(re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1])
    calls = re.findall(r"^\$ jaxmle (.*)", page, re.MULTILINE)
    assert [run(call.split()) for call in calls] == [0, 0, 0]
    assert Path("fits.csv").read_text().splitlines()[1].startswith("007,")


def test_the_reference_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [name for name in mle.__all__ if not isinstance(getattr(mle, name), mle.Model)]
    assert [name for name in names if f"`{name}" not in text] == []
