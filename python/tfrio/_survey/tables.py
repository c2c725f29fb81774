"""A profile and a record as rows of text, for a terminal and for a page."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

from tfrio._arrays import Array
from tfrio._survey.payloads import describe
from tfrio._survey.phrases import counted, span
from tfrio._survey.profile import Profile
from tfrio._survey.survey import Context, FeatureLists, Key, Range, kind_of

# The first row is the header.
Table: TypeAlias = list[list[str]]

_NUMBERS_SHOWN = 8
_STRINGS_SHOWN = 4
_STEPS_SHOWN = 4


def key_tables(profile: Profile) -> list[Table]:
    features = [["feature", "type", "length", "present"]] + [
        [name, _type(key), _span(key.lengths), _share(key.present, profile.records)]
        for name, key in sorted(profile.features.items())
    ]
    lists = [["feature list", "type", "steps", "step length", "present"]] + [
        [
            name,
            _type(key),
            _span(key.steps),
            _span(key.lengths),
            _share(key.present, profile.records),
        ]
        for name, key in sorted(profile.feature_lists.items())
    ]
    return [features, lists]


def number_table(profile: Profile) -> Table:
    """The rows are in the order of the keys of `profile.numbers`."""
    table = [["numbers", "min", "max", "mean", "NaNs"]]
    for (name, _), numbers in sorted(profile.numbers.items()):
        least, most, mean, nans, infinities = numbers.summary()
        odd = f"{nans:,}" + (f" (and {infinities:,} infinite)" if infinities else "")
        table.append([name, _number(least), _number(most), _number(mean), odd])
    return table


def image_table(profile: Profile) -> Table:
    table = [["images", "format", "height", "width", "channels"]]
    for (name, _), images in sorted(profile.images.items()):
        formats = Counter({format.upper(): count for format, count in images.formats.items()})
        sides = images.heights, images.widths, images.channels
        table.append([name, tally(formats + Counter(other=images.others)), *map(_span, sides)])
    return table


def record_rows(context: Context, feature_lists: FeatureLists) -> Iterator[tuple[str, str, str]]:
    """Yield each key with its type and its first values."""
    for name, values in sorted(context.items()):
        yield name, *_type_and_values(values)
    for name, steps in sorted(feature_lists.items()):
        yield name, counted(len(steps), "step"), ""
        for step, values in enumerate(itertools.islice(steps, _STEPS_SHOWN)):
            yield f"  [{step}]", *_type_and_values(values)
        if len(steps) > _STEPS_SHOWN:
            yield "  ...", "", ""


def tally(counts: Counter[str]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common())


def _type_and_values(values: Array | None) -> tuple[str, str]:
    if values is None:
        return "no kind", ""
    kind = kind_of(values)
    if kind == "string":
        shown = [describe(value) for value in values[:_STRINGS_SHOWN]]
    else:
        shown = [str(value) for value in values[:_NUMBERS_SHOWN]]
    more = ", ..." if len(values) > len(shown) else ""
    return f"{kind}[{len(values)}]", ", ".join(shown) + more


def _type(key: Key) -> str:
    return " or ".join(key.kinds) or "no kind"


def _span(counts: Range) -> str:
    return span(counts.least, counts.most) if counts.count else "-"


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.6g}"


def _share(part: int, whole: int) -> str:
    # "100%" and "0%" are kept for always and never.
    if part in (0, whole):
        return f"{part / whole:.0%}"
    return f"{min(max(part / whole, 0.001), 0.999):.1%}"
