"""The report as one HTML file that loads nothing and runs no script."""

import base64
import re
from collections.abc import Sequence

import jinja2

from icdkeras.analysis.comparison.figures import Plot
from icdkeras.analysis.comparison.table import Table

GENERATOR = "icdkeras compare"
SIGNATURE = f'<meta name="generator" content="{GENERATOR}">'  # marks a page as one of ours


def render(title: str, remarks: Sequence[str], parts: Sequence[Table | Plot]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    templates.tests["table"] = lambda part: isinstance(part, Table)
    return templates.get_template("page.html").render(
        generator=GENERATOR,
        title=title,
        remarks=remarks,
        parts=parts,
    )


def linked_files(text: str) -> list[str]:
    """The tables and figures that a page from `render` was written with."""
    return re.findall(r'<a href="((?:tables|figures)/\w+\.\w+)">', text)
