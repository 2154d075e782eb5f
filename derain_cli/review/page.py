"""The HTML of a page. Whatever these functions take as words stays text."""

import re
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from derain_cli.review.views import BRIGHTEST_CHANGE, Comparison, View

OPENING = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="weatherfix">'
LEGEND = (
    "The input is left of the divider and the result right of it; drag it, or use Tab and the arrow keys."
    f" A map runs from black, unchanged, to pale yellow at {BRIGHTEST_CHANGE} levels; its frame marks the crop."
)
# Control characters, those that reverse the text after them, and bytes of a name that are not UTF-8.
UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(OPENING)) == OPENING.encode()


def document(title: str, parts: Sequence[str]) -> bytes:
    """`parts` come from the functions below."""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    return f"""{OPENING}
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{_text(title)}</title><link rel="icon" href="data:,"><style>{style}</style><script>{script}</script>
<h1>{_text(title)}</h1>
{"".join(parts)}</html>
""".encode()


def paragraph(words: str) -> str:
    return f"<p>{_text(words)}</p>\n"


def table(lines: Sequence[Sequence[str]]) -> str:
    """The first line is the header."""
    tags = ["th", *["td"] * (len(lines) - 1)]
    rows = ("".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in line) for tag, line in zip(tags, lines, strict=True))
    return f'<div class="table"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>\n'


def sections(cards: dict[str, list[str]]) -> str:
    """Cards under their headings, without the empty ones, after links to each if there are several."""
    links, bodies = [], []
    for number, (heading, its_cards) in enumerate(cards.items()):
        if its_cards:
            links.append(f'<a href="#part-{number}">{_text(heading)} ({len(its_cards)})</a>')
            bodies.append(f'<h2 id="part-{number}">{_text(heading)}</h2><section>\n{"".join(its_cards)}</section>\n')
    return (f"<nav>{''.join(links)}</nav>\n" if len(links) > 1 else "") + "".join(bodies)


def card(name: str, facts: str, remarks: Sequence[str] = (), views: Comparison | View | None = None) -> str:
    words = f"<h3>{_text(name)}</h3>" + "".join(map(paragraph, filter(None, [facts, *remarks])))
    if isinstance(views, Comparison):
        return f'<article class="compared">{words}{_comparison(views, name)}</article>\n'
    return f"<article>{_image(views, 'Thumbnail') if views else ''}{words}</article>\n"


def _comparison(views: Comparison, name: str) -> str:
    box = "left:{:.2%};top:{:.2%};width:{:.2%};height:{:.2%}".format(*views.spot)
    return f"""<div class="views">{_slider(*views.whole, name)}<div class="details">
<figure><div class="map" {_shape(views.map)}>{_image(views.map, "Map of the change")}<i style="{box}"></i></div>
<figcaption>Map of the change</figcaption></figure>
<figure>{_slider(*views.crop, f"the crop of {name}")}<figcaption>Most changed spot, at full size</figcaption></figure>
</div></div>"""


def _slider(before: View, after: View, name: str) -> str:
    return f"""<div class="pair" {_shape(before)}>{_image(before, "Before")}{_image(after, "After")}
<input type="range" autocomplete="off" aria-label="Divider of {_text(name)}"></div>"""


def _shape(view: View) -> str:
    return f'style="--width:{view.width};--height:{view.height}"'


def _image(view: View, description: str) -> str:
    return f'<img loading="lazy" src="{view.url}" width="{view.width}" height="{view.height}" alt="{description}">'


def _text(words: str) -> str:
    return escape(UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], words))
