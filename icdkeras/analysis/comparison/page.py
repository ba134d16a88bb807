"""The report as one HTML file that loads nothing and runs no script."""

import base64
import html
import re
from collections.abc import Sequence
from importlib import resources

from icdkeras.analysis.comparison.figures import FORMATS, Plot
from icdkeras.analysis.comparison.table import Table

SIGNATURE = '<meta name="generator" content="icdkeras compare">'
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def render(title: str, remarks: Sequence[str], parts: Sequence[Table | Plot]) -> str:
    style = resources.files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    links = (f'<a href="#part-{n}">{html.escape(part.title)}</a>' for n, part in enumerate(parts))
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            SIGNATURE,
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{html.escape(title)}</title>\n<style>\n{style}</style>",
            f"<h1>{html.escape(title)}</h1>",
            *(f"<p>{html.escape(remark)}</p>" for remark in remarks),
            f"<nav>{' '.join(links)}</nav>",
            *(_section(number, part) for number, part in enumerate(parts)),
            "</html>\n",
        ]
    )


def linked_files(text: str) -> list[str]:
    """The tables and figures that a page from `render` was written with."""
    return re.findall(r'<a href="((?:tables|figures)/\w+\.\w+)">', text)


def _section(number: int, part: Table | Plot) -> str:
    title = html.escape(part.title)
    if isinstance(part, Table):
        files = [f"tables/{part.name}.{kind}" for kind in ("csv", "tex")]
        body = f'<div class="wide" tabindex="0">{part.html()}</div>'
        if part.folded:
            body = f"<details><summary>Show {len(part.rows):,} rows</summary>{body}</details>"
    else:
        files = [f"figures/{part.name}.{kind}" for kind in FORMATS]
        source = base64.b64encode(part.files["svg"]).decode()
        body = f'<img alt="{title}" src="data:image/svg+xml;base64,{source}">'
    links = " ".join(f'<a href="{file}">{file.rpartition(".")[2].upper()}</a>' for file in files)
    caption = f"<p>{html.escape(part.caption)} {links}</p>"
    return f'<section id="part-{number}">\n<h2>{title}</h2>\n{caption}\n{body}\n</section>'
