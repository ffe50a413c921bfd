"""Typeset LaTeX as MathML while the site is built, so that a browser needs no script for it."""

import html
import logging
import re

from latex2mathml.converter import convert
from mkdocs.structure.pages import Page

log = logging.getLogger("mkdocs.hooks.mathematics")
_MARKED = re.compile(r'<(span|div) class="arithmatex">\s*\\[(\[](.*?)\\[)\]]\s*</\1>', re.DOTALL)


def on_page_content(content: str, page: Page, **_: object) -> str:
    def typeset(marked: re.Match[str]) -> str:
        tag, latex = marked[1], html.unescape(marked[2]).strip()
        latex = latex.replace("{aligned}", "{align*}")  # The converter knows only the second.
        mathml = convert(latex, display="block" if tag == "div" else "inline")
        # It passes an unknown command through as text, and so too the & of an unknown environment.
        if re.search(r"\\[A-Za-z]|<mi>&(amp;)?</mi>", mathml):
            log.warning("%s has mathematics that cannot be typeset: %s", page.file.src_uri, latex)
        return f'<{tag} class="formula">{mathml}</{tag}>'

    return _MARKED.sub(typeset, content)
