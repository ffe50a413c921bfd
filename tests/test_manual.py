"""The hooks that build the manual's site, and the citation. CI builds the whole site itself."""

import inspect
import re
from pathlib import Path
from types import ModuleType

import nbformat
import pytest
import yaml
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort

import rftheory as rf
from docs.hooks import notebook, reference
from rftheory.api import tables

ROOT = Path(__file__).parents[1]
PUBLIC = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in reference.MODULES.items()
    for name in module.__all__
    if name != "__version__"
}


def test_the_citation_has_the_version_of_the_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == rf.__version__


def test_the_reference_has_every_public_name_and_what_functions_return():
    anchors = set(re.findall(r'id="([\w.]+)"', reference.reference(reference.MODULES)))
    assert anchors >= {name for name, value in PUBLIC.items() if not inspect.ismodule(value)}
    assert anchors >= {"rf.Spectrum.risk", "rf.Spectrum.from_data", "Derivation.evaluate"}
    assert "rf.RandomFeatureEnsemble.set_fit_request" not in anchors


def test_a_new_name_gets_an_entry_with_the_defaults_of_its_code():
    def spread(values, power=2):
        """How far apart they are.

        Args:
            values: Numbers x, which are summed as |x|
                to the power.
            power: That power.
        """

    module = ModuleType("made_up")
    module.spread, module.__all__ = spread, ["spread"]
    text = reference.reference({"made_up": module})
    assert "spread(values, power=2)" in text
    assert r"| `values` | Numbers x, which are summed as \|x\| to the power. |" in text
    assert "| `power` | That power. Default: `2`. |" in text


def test_every_public_name_has_help_that_names_only_its_own_arguments():
    for name, value in PUBLIC.items():
        if inspect.isfunction(value) or inspect.isclass(value):
            assert value.__doc__, name
            for block in re.findall(r"^Args:\n((?: {4}.*\n?)+)", inspect.getdoc(value), re.M):
                explained = set(re.findall(r"^ {4}(\w+):", block, re.M))
                assert explained <= inspect.signature(value).parameters.keys(), name


def test_the_table_of_parameters_gives_each_function_its_own_default():
    defaults = {name: default for name, _, default, _ in tables.parameters()}
    usual, of_comparisons = defaults["`k`"].split("; ")
    assert usual == "`1`"
    assert of_comparisons.startswith("`2` in `advantage`")
    assert "optimal_ridge" not in of_comparisons
    assert defaults["`noise_std`"].endswith("`0` for a spectrum")


def test_the_notebook_is_saved_without_outputs_and_fails_its_check_if_they_are_plain_text():
    tour = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    code = [cell for cell in tour.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    for cell in code:
        cell.outputs = [nbformat.v4.new_output("display_data", {"text/plain": "x"})]
    faults = "\n".join(notebook.broken_promises(tour))
    assert "no text/latex" in faults and "no image/png" in faults


def built(folder, page):
    """A site of one page and one script, with the manual's own settings."""
    for name, text in {"docs/page.md": page, "examples/script.py": "print(1)\n"}.items():
        (folder / name).parent.mkdir()
        (folder / name).write_text(text, encoding="utf-8")
    settings = {
        "INHERIT": str(ROOT / "mkdocs.yml"),
        "nav": ["docs/page.md", "examples"],
        "watch": [],
        "hooks": [str(ROOT / f"docs/hooks/{name}.py") for name in ("mirror", "mathematics")],
    }
    (folder / "mkdocs.yml").write_text(yaml.safe_dump(settings), encoding="utf-8")
    build(load_config(str(folder / "mkdocs.yml")))
    return (folder / "site/docs/page.html").read_text(encoding="utf-8")


def test_a_page_links_outside_docs_and_its_mathematics_is_typeset(tmp_path):
    page = built(
        tmp_path,
        "# The χ of `a`\n[Here](#the-χ-of-a), [a script](../examples/script.py), "
        "[all](../examples), $x_1$\n\n```math\n\\frac{a}{b} < 1\n```\n",
    )
    assert 'href="../examples/script.py.html"' in page and 'href="../examples/index.html"' in page
    assert "<msub>" in page and "<mfrac>" in page and "arithmatex" not in page
    assert not re.search(r'<(script|link)[^>]*"(https?:)?//', page)


def test_each_kind_of_broken_page_fails_the_build(tmp_path, caplog):
    page = '[a](gone.md) [b](#nowhere) [c](../lost) <img src="absent.png"> $\\unheardof$'
    page += r" $\begin{unknown} a &= 1 \end{unknown}$"
    with pytest.raises(Abort, match="6 warnings"):
        built(tmp_path, page)
    for fault in ("gone.md", "#nowhere", "../lost", "absent.png", "unheardof", "{unknown}"):
        assert fault in caplog.text
