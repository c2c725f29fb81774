"""`tfrio head`: the first records, shortened for people or whole as JSON."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from tfrio import ParseError
from tfrio._arrays import Array
from tfrio._cli import arguments
from tfrio._cli.json_encoder import REPORT_JSON
from tfrio._cli.text import say, say_json, say_table, warn
from tfrio._storage import NamedFile, named_file, open_output
from tfrio._survey import (
    byte_size,
    decode_any_example,
    describe,
    extension_of,
    kind_of,
    outline,
    payload_kind,
    record_rows,
    strings_of,
)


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
    parser.add_argument(
        "--save", metavar="DIR", help="write their images and other encoded files to this folder"
    )
    arguments.add_reading(parser)
    arguments.add_json(parser)


def run(args: argparse.Namespace) -> int:
    shown = 0
    folder = None if args.save is None else named_file(args.save)
    with closing(arguments.input_files(args).records()) as reader:
        for _, record in zip(range(args.records), reader, strict=False):
            path, number, offset = reader._location
            saved = [] if folder is None else list(_save(record, shown, folder))
            if args.json:
                report = {"path": path, "record": number, "offset": offset, **_as_json(record)}
                say_json(report if folder is None else report | {"saved": saved})
            else:
                if shown:
                    say()
                say(f"{path}: record {number}, {byte_size(len(record))}")
                _show(record)
                for file in saved:
                    say(f"  saved {file['feature'] or 'it'} as {file['path']}")
                if folder is not None and not saved:
                    say("  there is no encoded file to save")
            shown += 1
    if args.records and not shown and not args.json:
        warn("there are no records")
    return 0


def _show(record: bytes) -> None:
    try:
        say_table(record_rows(*decode_any_example(record)), indent="  ")
    except ParseError:
        if payload_kind(record) == "protobuf message":
            say("  a protobuf message, but not an Example; by field number:")
            for line in outline(record):
                say(f"  {line}")
        else:
            say(f"  {describe(record)}")


def _save(record: bytes, number: int, folder: NamedFile) -> Iterator[dict[str, Any]]:
    """The names are made of numbers alone, so nothing in a record can choose a path."""
    files = ((key, data) for key, _, data in strings_of(record) if extension_of(data))
    for position, (key, data) in enumerate(files):
        folder.make_folder()
        file = folder.child(f"record-{number:03}-{position:03}.{extension_of(data)}")
        with open_output(file, atomic=True) as output:
            output.write(data)
        yield {"feature": key, "path": str(file)}


def _as_json(record: bytes) -> dict[str, Any]:
    try:
        context, feature_lists = decode_any_example(record)
    except ParseError:
        return {"payload": _text_if_utf8(record)}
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
    return {
        kind: list(map(_text_if_utf8, values)) if kind == "string" else REPORT_JSON.numbers(values)
    }


def _text_if_utf8(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
