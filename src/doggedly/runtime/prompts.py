"""Prompt templates, kept as Markdown files beside the graph that uses them."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from doggedly.base.text import clip, fenced


class Prompts:
    """The `prompts/` folder of a package. A missing variable is an error."""

    def __init__(self, package: str) -> None:
        self._templates = Environment(
            loader=PackageLoader(package, "prompts"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters.update(fenced=fenced, clip=clip)

    def __call__(self, template: str, /, **values: Any) -> str:
        return self._templates.get_template(f"{template}.md").render(values).strip()
