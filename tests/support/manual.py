"""The manual's code blocks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
_FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```")


class Block(NamedTuple):
    page: str
    language: str
    text: str

    @property
    def lines(self):
        """Its commands, each on one line."""
        return list(filter(None, self.text.replace("\\\n", " ").splitlines()))


def blocks(*languages):
    """Return those in some languages, or all."""
    found = [
        Block(page, language, textwrap.dedent(text))
        for page in PAGES
        for language, text in _FENCED.findall((ROOT / page).read_text())
    ]
    return [block for block in found if not languages or block.language in languages]
