"""Redraws each diagram between `<!-- graph: NAME -->` and `<!-- /graph -->`: python docs/diagrams.py"""

import re
from pathlib import Path

from doggedly.agents.drawing import mermaid
from doggedly.runtime.registry import Registry

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^(<!-- graph: (\S+) -->\n).*?^(<!-- /graph -->)", re.MULTILINE | re.DOTALL)


def redrawn(text):
    def block(match):
        return f"{match[1]}```mermaid\n{mermaid(Registry(), match[2]).rstrip()}\n```\n{match[3]}"

    return _BLOCK.sub(block, text)


if __name__ == "__main__":
    for page in PAGES:
        old = page.read_text(encoding="utf-8")
        if (new := redrawn(old)) != old:
            page.write_text(new, encoding="utf-8")
            print(f"Redrew {page.relative_to(ROOT)}")
