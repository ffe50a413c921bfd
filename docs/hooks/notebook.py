"""Run a notebook in a real kernel, check its outputs, and show it as a page."""

import functools
import logging
import tempfile

import nbformat
from mkdocs.structure.pages import Page
from nbclient import NotebookClient
from traitlets.config import Config

log = logging.getLogger("mkdocs.hooks.notebook")
PROMISED = {"formula": "text/latex", "figure": "image/png"}
"""The output that a cell with each tag must give."""


@functools.cache  # `mkdocs serve` builds again after every edit to any page.
def executed(source: str) -> nbformat.NotebookNode:
    """An error in any cell is raised, and so stops the build."""
    notebook = nbformat.reads(source, as_version=4)
    encrypted = Config(KernelManager={"transport_encryption": "auto"})
    with tempfile.TemporaryDirectory() as folder:
        return NotebookClient(notebook, timeout=600, config=encrypted).execute(cwd=folder)


def broken_promises(notebook: nbformat.NotebookNode) -> list[str]:
    faults = []
    for tag, kind in PROMISED.items():
        tagged = [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]
        faults += [] if tagged else [f"no cell has the tag {tag}"]
        for cell in tagged:
            if not any(kind in output.get("data", ()) for output in cell.outputs):
                faults.append(f"this cell gave no {kind}:\n{cell.source}")
    return faults


def _shown(output: nbformat.NotebookNode) -> str:
    """The form of an output that Jupyter prefers."""
    data = output.get("data", {"text/plain": output.get("text", "")})
    if "image/png" in data:
        return f'<img src="data:image/png;base64,{data["image/png"].strip()}" alt="The plot">'
    if "text/markdown" in data:
        return data["text/markdown"]
    if "text/latex" in data:
        return f"```math\n{data['text/latex'].strip('$')}\n```"
    return f"```text\n{data['text/plain'].rstrip()}\n```"


def _markdown(cell: nbformat.NotebookNode) -> str:
    if cell.cell_type == "markdown":
        return cell.source
    return "\n\n".join([f"```python\n{cell.source}\n```", *map(_shown, cell.outputs)])


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if not page.file.src_uri.endswith(".ipynb"):
        return markdown
    notebook = executed(markdown)
    for fault in broken_promises(notebook):
        log.warning("%s: %s", page.file.src_uri, fault)
    return "\n\n".join(map(_markdown, notebook.cells))
