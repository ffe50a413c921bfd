"""Lay the site out as the repository is, so that the same relative links work in both."""

import logging
import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

log = logging.getLogger("mkdocs.hooks.mirror")
LANGUAGES = {".py": "python", ".cff": "yaml"}


class ShownAsPage(File):
    """A script, a notebook or a folder. Links name it by its own path, and lead to a page."""

    def is_documentation_page(self) -> bool:
        return True


def _listing(folder: Path, mirrored: set[Path]) -> str:
    entries = sorted(path.name for path in mirrored if path.parent == folder)
    return "\n".join(f"- [{name}]({folder.name}/{name})" for name in entries)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    mirrored = {path for pattern in config.extra["mirrored"] for path in root.glob(pattern)}
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    for path in sorted(mirrored):
        name = path.relative_to(root).as_posix()
        place = (name, str(root), config.site_dir, False)
        if path.is_dir():
            file: File = ShownAsPage(*place, dest_uri=f"{name}/index.html")
            file.content_string = f"# {name}\n\n{_listing(path, mirrored)}"
        elif path.suffix in LANGUAGES:
            file = ShownAsPage(*place, dest_uri=f"{name}.html")
            source = path.read_text(encoding="utf-8")
            file.content_string = f"# {name}\n\n````{LANGUAGES[path.suffix]}\n{source}````"
        else:
            file = (ShownAsPage if path.suffix == ".ipynb" else File)(*place)
        site.append(file)
    return site


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    name = page.file.src_uri
    if not name.endswith((".md", ".ipynb")):
        page.meta["search"] = {"exclude": True}  # Scripts would outrank the pages that explain.
    # MkDocs checks the images of Markdown, but not those written in HTML to set their width.
    for image in re.findall(r'<img src="(?!data:)([^"]+)"', markdown):
        if not files.get_file_from_path(posixpath.join(posixpath.dirname(name), image)):
            log.warning("%s shows the image %s, which is not in the site", name, image)
    # Pygments tells a session's prompts from its output only under this name.
    return re.sub(r"```python(?=\n>>>)", "```pycon", markdown)
