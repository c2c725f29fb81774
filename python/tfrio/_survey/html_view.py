"""A profile as HTML that loads nothing and runs nothing. All text from files is escaped."""

from __future__ import annotations

import base64
import html
import itertools
from collections.abc import Iterable, Sequence
from contextlib import suppress

from tfrio import _image
from tfrio._errors import ParseError
from tfrio._survey.payloads import describe
from tfrio._survey.phrases import counted, printable
from tfrio._survey.profile import Profile, Specimen
from tfrio._survey.survey import decode_any_example, strings_of
from tfrio._survey.tables import Table, image_table, key_tables, number_table, record_rows

_ROWS_SHOWN = 200
_KEYS_SHOWN = 24
_THUMBNAILS_SHOWN = 4
_THUMBNAIL_SIDE = 128
# A notebook shows a Source unasked, so little of it is read.
_NOTEBOOK_RECORDS = 100
_NOTEBOOK_BYTES = 16 << 20

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
.tfrio { font: 14px system-ui, sans-serif }
.tfrio table { border-collapse: collapse; margin: 0 0 1.2em }
.tfrio th, .tfrio td { padding: .2em 1.2em .2em 0; text-align: left; vertical-align: top }
.tfrio th { border-bottom: 1px solid #8888 }
.tfrio td { max-width: 40em; overflow-wrap: break-word; white-space: pre-wrap }
.tfrio figure td { max-width: 20em }
.tfrio svg { display: block; width: 8em; height: 1.4em; fill: #4a7fc1 }
.tfrio figure { display: inline-block; vertical-align: top; max-width: 36em; margin: 0 .8em .8em 0;
  padding: .8em .8em 0; border: 1px solid #8886; border-radius: 6px }
.tfrio figcaption { margin-bottom: .5em; opacity: .7; overflow-wrap: anywhere }
.tfrio img { display: inline; margin: 0 .4em .4em 0; min-height: 64px; image-rendering: pixelated }
"""


def page(title: str, about: Table, profile: Profile) -> str:
    """Return a whole document, with the rows of `about` at its top."""
    return (
        '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{_text(title)}</title>\n{_view(title, about, profile)}\n</html>\n"
    )


def notebook_view(title: str, records: Iterable[tuple[bytes, str, int]]) -> str:
    """Return a part of a page, for the first of some records, each with its path and number."""
    profile, room = Profile(), _NOTEBOOK_BYTES
    for record, path, number in itertools.islice(records, _NOTEBOOK_RECORDS):
        profile.add_any(record, path, number)
        if (room := room - len(record)) < 0:
            break
    sample = f"the first {counted(profile.payloads.total(), 'record')}"
    return _view(title, [["sample", sample]], profile)


def _view(title: str, about: Table, profile: Profile) -> str:
    histograms = (_histogram(numbers.histogram()) for _, numbers in sorted(profile.numbers.items()))
    parts = [
        f"<style>{_STYLE}</style><h3>{_text(title)}</h3>",
        _table(about, _ROWS_SHOWN),
        *map(_headed_table, key_tables(profile)),
        _headed_table(number_table(profile), histograms),
        _headed_table(image_table(profile)),
        *map(_figure, profile.specimens),
    ]
    # The other classes keep a notebook from typesetting what stands between dollar signs.
    return '<div class="tfrio tex2jax_ignore mathjax_ignore">' + "\n".join(parts) + "</div>"


def _headed_table(table: Table, last_cells: Iterable[str] = ()) -> str:
    header, *rows = table
    head = "".join(f"<th>{_text(cell)}</th>" for cell in header)
    return _table(rows, _ROWS_SHOWN, f"<tr>{head}</tr>", last_cells) if rows else ""


def _table(
    rows: Sequence[Sequence[str]], limit: int, head: str = "", last_cells: Iterable[str] = ()
) -> str:
    """`head` and `last_cells` are HTML."""
    last = iter(last_cells)
    lines = [
        "<tr>" + "".join(f"<td>{_text(cell)}</td>" for cell in row) + next(last, "") + "</tr>"
        for row in rows[:limit]
    ]
    if len(rows) > limit:
        lines.append(f"<tr><td>... and {len(rows) - limit:,} more</td></tr>")
    return f"<table>{head}{''.join(lines)}</table>"


def _histogram(counts: list[int]) -> str:
    # A bin that is not empty stays visible.
    heights = [max(20 * count // max(counts), 1) if count else 0 for count in counts]
    bars = "".join(f"M{x} 20v-{height}h.9v{height}z" for x, height in enumerate(heights))
    box = f'viewBox="0 0 {len(counts) or 1} 20" preserveAspectRatio="none"'
    return f'<td><svg {box}><path d="{bars}"/></svg></td>'


def _figure(specimen: Specimen) -> str:
    path, number, record = specimen
    rows: Sequence[Sequence[str]]
    try:
        rows = list(record_rows(*decode_any_example(record)))
    except ParseError:
        rows = [[describe(record)]]
    # Each key's first image comes before the second of any.
    images = (one for one in strings_of(record) if _image.format_of(one[2]))
    shown = sorted(images, key=lambda one: one[1])[:_THUMBNAILS_SHOWN]
    thumbnails = "".join(_thumbnail(key or "", data) for key, _, data in shown)
    caption = f"<figcaption>{_text(path)}: record {number}</figcaption>"
    return f"<figure>{caption}{thumbnails}{_table(rows, _KEYS_SHOWN)}</figure>"


def _thumbnail(name: str, data: bytes) -> str:
    """The image is encoded anew, so no bytes from a file reach the browser's decoders."""
    # The table beside it names an image that is broken, or that needs Pillow if there is none.
    with suppress(ValueError, ImportError):
        *sides, _ = _image.shape(data)
        scale = min(_THUMBNAIL_SIDE / max(sides), 1)
        size = [max(round(side * scale), 1) for side in sides]
        jpeg = _image.encode_jpeg(_image.decode(data, dtype="uint8", size=size), 85)
        source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        return f'<img src="{source}" alt="{_text(name)}" title="{_text(name)}">'
    return ""


def _text(text: str) -> str:
    return html.escape(printable(text))
