"""`tfrio inspect`: what some files hold."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tfrio import Damage
from tfrio._cli import arguments
from tfrio._cli.contents import Contents, read_contents
from tfrio._cli.damage import damage_json, damage_summary, say_damage
from tfrio._cli.schema_code import schema_code
from tfrio._cli.text import say, say_json, say_table, warn
from tfrio._index import FileSet
from tfrio._read import DEFAULT_LIMIT
from tfrio._storage import TfdsFolder, as_file, named_file, open_output, redacted
from tfrio._survey import (
    Profile,
    Range,
    byte_size,
    counted,
    image_table,
    key_tables,
    number_table,
    page,
    span,
    survey_files,
    tally,
)
from tfrio.tfds import Summary, summarize

_FILES_SHOWN = 10
_DAMAGE_SHOWN = 5
_PATHS_IN_TITLE = 3
# The metadata of a larger TFDS folder is shown at once, without reading its records.
_MOST_TFDS_BYTES_READ = 1 << 30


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
    output.add_argument(
        "--html", metavar="FILE", help="also write a page, with histograms and thumbnails"
    )
    arguments.add_json(output)


def run(args: argparse.Namespace) -> int:
    if args.schema:
        sample = Profile()
        survey_files(arguments.input_files(args, all_splits=True), args.limit or None, into=sample)
        for line in schema_code(sample):
            say(line)
        return 0
    if args.html:
        _check_replaceable(args.html)
    data_set = _tfds_summary(args.paths)
    missing: list[Damage] = []
    try:
        files = arguments.input_files(args, missing.append, all_splits=True)
    except FileNotFoundError:
        # The metadata is worth seeing before any shard is downloaded.
        if not data_set:
            raise
        files = FileSet(())
    is_read = not data_set or args.json or args.html or _is_small(files)
    contents = read_contents(files, args.limit or None) if is_read else Contents()
    is_damaged = contents.damage or _lacks_shards(args.paths, files, missing)
    contents.damage[:0] = missing
    if args.html:
        _write_page(args.html, args.paths, contents)
    if args.json:
        report = _as_json(contents) if files.files else {}
        say_json(report | ({"tfds": data_set._asdict()} if data_set else {}))
    elif data_set:
        _show_data_set(data_set, contents)
    else:
        _show(contents)
    return 1 if is_damaged else 0


def _is_small(files: FileSet) -> bool:
    return files.is_local and sum(file.size() for file in files.files) <= _MOST_TFDS_BYTES_READ


def _lacks_shards(paths: list[str], files: FileSet, missing: list[Damage]) -> bool:
    """A TFDS split that was not downloaded is shown, but is no failure."""
    if not missing or not (folder := TfdsFolder.find(named_file(paths[0]), look_below=True)):
        return bool(missing)
    present, excused = set(map(str, files.files)), set()
    for split in folder.splits:
        if present.isdisjoint(shards := set(map(str, folder.shards(split)))):
            excused |= shards
    return any(damage.path not in excused for damage in missing)


def _write_page(destination: str, paths: list[str], contents: Contents) -> None:
    title = ", ".join(map(redacted, paths[:_PATHS_IN_TITLE]))
    title += ", ..." if len(paths) > _PATHS_IN_TITLE else ""
    with open_output(destination, atomic=True) as output:
        output.write(page(title, list(_summary_rows(contents)), contents.sample).encode())


def _check_replaceable(path: str) -> None:
    """In `--html train-*`, the first shard would be taken for the page."""
    if not path.lower().endswith((".html", ".htm")) and as_file(path).exists():
        raise arguments.UsageError(f"--html would replace {path}, which is not named as a page")


def _tfds_summary(paths: list[str]) -> Summary | None:
    try:
        return summarize(paths[0]) if len(paths) == 1 else None
    except ValueError as error:
        # The records can be inspected without their metadata.
        warn(str(error))
        return None


def _show_data_set(summary: Summary, contents: Contents) -> None:
    say(f"{summary.folder}: the TFDS data set {summary.name} {summary.version}")
    say()
    say_table([["split", "records"], *([name, f"{n:,}"] for name, n in summary.splits.items())])
    say()
    features = (
        [path, about["dtype"] or "-", str(about["shape"]) if about["dtype"] else "-", about["note"]]
        for path, about in summary.features.items()
    )
    say_table([["feature", "type", "shape", ""], *features])
    say()
    if contents.files:
        say_table(_summary_rows(contents))
        _show_tables([number_table(contents.sample), image_table(contents.sample)])
    else:
        say("The records were not read; `tfrio verify` checks them.")
    _show_damage(contents.damage)
    for line in ["", *summary.code]:
        say(line)


def _show(contents: Contents) -> None:
    say_table(_file_rows(contents))
    say()
    say_table(_summary_rows(contents))
    sample = contents.sample
    _show_tables([*key_tables(sample), number_table(sample), image_table(sample)])
    _show_damage(contents.damage)


def _show_tables(tables: list[list[list[str]]]) -> None:
    for table in tables:
        if len(table) > 1:
            say()
            say_table(table)


def _show_damage(damage: list[Damage]) -> None:
    if damage:
        say()
        say_damage(damage[:_DAMAGE_SHOWN])
    if len(damage) > _DAMAGE_SHOWN:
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
        compressions = tally(Counter(file.compression for file in contents.files))
        yield ["files", f"{len(contents.files):,}, {total}; compression: {compressions}"]
    yield ["records", f"{contents.records:,}"]
    if contents.records:
        mean = contents.payload_bytes / contents.records
        yield ["record size", f"{span(sizes.least, sizes.most)} bytes, {mean:,.0f} on average"]
        yield ["payload", tally(contents.sample.payloads)]
    if contents.sampled:
        decoded = counted(contents.sample.payloads.total(), "record")
        yield ["sample", f"{decoded} decoded; --limit 0 decodes all"]
    if contents.damage:
        yield ["integrity", damage_summary(contents.damage)]


def _as_json(contents: Contents) -> dict[str, Any]:
    return {
        "files": [file._asdict() for file in contents.files],
        "records": contents.records,
        "record_size": _range_json(contents.record_sizes),
        "payload_bytes": contents.payload_bytes,
        "sampled": contents.sampled,
        "payloads": contents.sample.payloads,
        "features": _keys_json(contents.sample, are_lists=False),
        "feature_lists": _keys_json(contents.sample, are_lists=True),
        "damage": damage_json(contents.damage),
    }


def _keys_json(sample: Profile, are_lists: bool) -> dict[str, Any]:
    keys, all_images = sample.feature_lists if are_lists else sample.features, sample.images
    described: dict[str, Any] = {}
    for name, key in sorted(keys.items()):
        about = described[name] = {
            "types": list(key.kinds),
            "present": key.present,
            "length": _range_json(key.lengths),
        }
        if key.steps.count:
            about["steps"] = _range_json(key.steps)
        if numbers := sample.numbers.get((name, are_lists)):
            about["numbers"] = numbers.summary()._asdict()
        if images := all_images.get((name, are_lists)):
            about["images"] = {
                "formats": images.formats,
                "others": images.others,
                "height": _range_json(images.heights),
                "width": _range_json(images.widths),
                "channels": _range_json(images.channels),
            }
    return described


def _range_json(counts: Range) -> list[int] | None:
    return [counts.least, counts.most] if counts.count else None
