"""The docs' examples run, their links lead somewhere, and the generated page is current."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        if ">>>" not in block:
            exec(compile(block, page.name, "exec", dont_inherit=True), namespace)
            continue
        example = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), 0)
        example.globs = namespace
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert runner.run(example, clear_globs=False).failed == 0


@every_page
def test_c_and_cpp_examples_are_quoted_from_code_that_runs(page):
    def squeezed(text):
        return "".join(text.split())

    paths = [
        *ROOT.glob("examples/**/*.c"),
        *ROOT.glob("examples/**/*.cc"),
        *ROOT.glob("tests/passes/guide/*.cc"),
    ]
    programs = [squeezed(path.read_text()) for path in paths]
    for block in blocks(page, "(?:c|cpp)"):
        assert any(squeezed(block) in program for program in programs), block


@every_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"


@pytest.mark.parametrize("listed", ["ops", "keras-layers"])
def test_the_generated_lists_are_current(listed):
    page = runpy.run_path(str(ROOT / f"tools/list_{listed.replace('-', '_')}.py"))["page"]()
    assert (ROOT / f"docs/{listed}.md").read_text() == page, "run `make docs`"
