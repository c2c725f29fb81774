"""`tfrio head`: the first records, shortened for people or whole as JSON."""

from __future__ import annotations

import argparse
import base64
import itertools
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np

from tfrio import ParseError
from tfrio._arrays import Array
from tfrio._cli import arguments
from tfrio._cli.text import say, say_json, say_table, shortest_floats, warn
from tfrio._survey import (
    Context,
    FeatureLists,
    byte_size,
    counted,
    decode_any_example,
    describe,
    kind_of,
    outline,
    payload_kind,
)

_NUMBERS_SHOWN = 8
_STRINGS_SHOWN = 4
_STEPS_SHOWN = 4
_USUAL_NAN = 0x7FC00000


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    parser.add_argument(
        "-n",
        "--records",
        type=arguments.whole_number,
        default=3,
        metavar="N",
        help="how many records to print (default: 3)",
    )
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    shown = 0
    with closing(arguments.input_files(args).records()) as reader:
        for _, record in zip(range(args.records), reader, strict=False):
            path, number, offset = reader._location
            if args.json:
                say_json({"path": path, "record": number, "offset": offset, **_as_json(record)})
            else:
                if shown:
                    say()
                say(f"{path}: record {number}, {byte_size(len(record))}")
                _show(record)
            shown += 1
    if args.records and not shown and not args.json:
        warn("there are no records")
    return 0


def _show(record: bytes) -> None:
    try:
        say_table(_rows(*decode_any_example(record)), indent="  ")
    except ParseError:
        if payload_kind(record) == "protobuf message":
            say("  a protobuf message, but not an Example; by field number:")
            for line in outline(record):
                say(f"  {line}")
        else:
            say(f"  {describe(record)}")


def _rows(context: Context, feature_lists: FeatureLists) -> Iterator[tuple[str, str, str]]:
    for name, values in sorted(context.items()):
        yield name, *_type_and_values(values)
    for name, steps in sorted(feature_lists.items()):
        yield name, counted(len(steps), "step"), ""
        for step, values in enumerate(itertools.islice(steps, _STEPS_SHOWN)):
            yield f"  [{step}]", *_type_and_values(values)
        if len(steps) > _STEPS_SHOWN:
            yield "  ...", "", ""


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


def _as_json(record: bytes) -> dict[str, Any]:
    try:
        context, feature_lists = decode_any_example(record)
    except ParseError:
        return {"payload": _json_string(record)}
    result: dict[str, Any] = {"features": {name: _json_list(context[name]) for name in context}}
    if feature_lists:
        result["feature_lists"] = {
            name: [_json_list(values) for values in steps] for name, steps in feature_lists.items()
        }
    return result


def _json_list(values: Array | None) -> dict[str, list[Any]]:
    if values is None:
        return {}
    kind = kind_of(values)
    if kind == "float32":
        return {kind: list(map(_json_float, values, shortest_floats(values).tolist()))}
    return {kind: list(map(_json_string, values)) if kind == "string" else values.tolist()}


def _json_float(value: np.float32, shortest: float) -> float | str:
    if np.isnan(value):
        bits = int(value.view(np.uint32))
        return "NaN" if bits == _USUAL_NAN else f"NaN({bits:#x})"
    if np.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return shortest


def _json_string(data: bytes) -> str | dict[str, str]:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
