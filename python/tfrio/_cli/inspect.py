"""`tfrio inspect`: what some files hold."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from tfrio._cli import arguments
from tfrio._cli.contents import Contents, read_contents
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.schema_code import schema_code
from tfrio._cli.text import say, say_json, say_table, warn
from tfrio._read import DEFAULT_LIMIT, features_of
from tfrio._survey import Key, Range, Survey, byte_size, counted, span, survey_files
from tfrio.tfds._summary import Summary, summarize

_FILES_SHOWN = 10
_DAMAGE_SHOWN = 5


def configure(parser: argparse.ArgumentParser) -> None:
    arguments.add_paths(parser)
    parser.add_argument(
        "--limit",
        type=arguments.whole_number,
        default=DEFAULT_LIMIT,
        metavar="N",
        help=f"how many records to decode, or 0 for all (default: {DEFAULT_LIMIT})",
    )
    arguments.add_reading(parser)
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--schema", action="store_true", help="print only a schema, as Python")
    arguments.add_json(output)


def run(args: argparse.Namespace) -> int:
    data_set = None if args.schema else _tfds_summary(args.paths)
    if data_set and not args.json:
        _show_data_set(data_set)
        return 0
    extra = {"tfds": data_set._asdict()} if data_set else {}
    try:
        files, limit = arguments.input_files(args), args.limit or None
    except FileNotFoundError:
        if not data_set:
            raise
        say_json(extra)
        return 0
    if args.schema:
        for line in schema_code(features_of(survey_files(files, limit))):
            say(line)
        return 0
    contents = read_contents(files, limit)
    if args.json:
        say_json(_as_json(contents) | extra)
    else:
        _show(contents)
    return 1 if contents.damage else 0


def _tfds_summary(paths: list[str]) -> Summary | None:
    try:
        return summarize(paths[0]) if len(paths) == 1 else None
    except ValueError as error:
        # The records can be inspected without their metadata.
        warn(str(error))
        return None


def _show_data_set(summary: Summary) -> None:
    say(f"{summary.folder}: the TFDS data set {summary.name} {summary.version}")
    say()
    say_table([["split", "records"], *([name, f"{n:,}"] for name, n in summary.splits.items())])
    say()
    features = (
        [path, about["dtype"] or "-", str(about["shape"]) if about["dtype"] else "-", about["note"]]
        for path, about in summary.features.items()
    )
    say_table([["feature", "type", "shape", ""], *features])
    for line in ["", *summary.code]:
        say(line)


def _show(contents: Contents) -> None:
    say_table(_file_rows(contents))
    say()
    say_table(_summary_rows(contents))
    for rows in _feature_tables(contents.survey):
        say()
        say_table(rows)
    if contents.damage:
        say()
        say_damage(contents.damage[:_DAMAGE_SHOWN])
        if len(contents.damage) > _DAMAGE_SHOWN:
            say("... `tfrio verify` lists all the damage")


def _file_rows(contents: Contents) -> Iterator[list[str]]:
    yield ["file", "compression", "size", "records"]
    for file in contents.files[:_FILES_SHOWN]:
        size = "" if file.size is None else byte_size(file.size)
        yield [file.path, file.compression, size, f"{file.records:,}"]
    if len(contents.files) > _FILES_SHOWN:
        yield [f"... and {len(contents.files) - _FILES_SHOWN:,} more", "", "", ""]


def _summary_rows(contents: Contents) -> Iterator[list[str]]:
    sizes = contents.record_sizes
    if len(contents.files) > 1:
        total = byte_size(sum(file.size or 0 for file in contents.files))
        compressions = _tally(Counter(file.compression for file in contents.files))
        yield ["files", f"{len(contents.files):,}, {total}; compression: {compressions}"]
    yield ["records", f"{contents.records:,}"]
    if contents.records:
        mean = contents.payload_bytes / contents.records
        yield ["record size", f"{span(sizes.least, sizes.most)} bytes, {mean:,.0f} on average"]
        yield ["payload", _tally(contents.payloads)]
    if contents.sampled:
        decoded = counted(contents.payloads.total(), "record")
        yield ["sample", f"{decoded} decoded; --limit 0 decodes all"]
    if contents.damage:
        yield ["integrity", damage_summary(contents.damage)]


def _tally(counts: Counter[str]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{name} ({count:,})" for name, count in counts.most_common())


def _feature_tables(survey: Survey) -> Iterator[list[list[str]]]:
    if survey.features:
        yield [["feature", "type", "length", "present"]] + [
            [name, _type(key), _span(key.lengths), _share(key.present, survey.records)]
            for name, key in sorted(survey.features.items())
        ]
    if survey.feature_lists:
        yield [["feature list", "type", "steps", "step length", "present"]] + [
            [
                name,
                _type(key),
                _span(key.steps),
                _span(key.lengths),
                _share(key.present, survey.records),
            ]
            for name, key in sorted(survey.feature_lists.items())
        ]


def _type(key: Key) -> str:
    return " or ".join(key.kinds) or "no kind"


def _span(counts: Range) -> str:
    return span(counts.least, counts.most) if counts.count else "-"


def _share(part: int, whole: int) -> str:
    # "100%" and "0%" are kept for always and never.
    if part in (0, whole):
        return f"{part / whole:.0%}"
    return f"{min(max(part / whole, 0.001), 0.999):.1%}"


def _as_json(contents: Contents) -> dict[str, Any]:
    return {
        "files": [file._asdict() for file in contents.files],
        "records": contents.records,
        "record_size": _range_json(contents.record_sizes),
        "payload_bytes": contents.payload_bytes,
        "sampled": contents.sampled,
        "payloads": contents.payloads,
        "features": _keys_json(contents.survey.features),
        "feature_lists": _keys_json(contents.survey.feature_lists),
        "damage": damage_json(contents.damage),
    }


def _keys_json(keys: Mapping[str, Key]) -> dict[str, Any]:
    return {
        name: {
            "types": list(key.kinds),
            "present": key.present,
            "length": _range_json(key.lengths),
            **({"steps": _range_json(key.steps)} if key.steps.count else {}),
        }
        for name, key in sorted(keys.items())
    }


def _range_json(counts: Range) -> list[int] | None:
    return [counts.least, counts.most] if counts.count else None
