"""Which of the files in a folder, or of a pattern's matches, are data."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal

from tfrio._errors import Damage, DamageHandler
from tfrio._storage.files import INDEX_SUFFIX, Entries, Kind, NamedFile, not_found
from tfrio._storage.formats import CONTENT_SAMPLE_SIZE, content_sample, identify, is_records
from tfrio._storage.patterns import is_hidden, matches
from tfrio._storage.shard_sets import is_shard, refuse_several_splits
from tfrio._storage.tfds_folder import INFO, VERSION, TfdsFolder

_COMPRESSED = r"(\.(gz|gzip|z|zz|zlib))?$"
_NAMED_AS_RECORDS = re.compile(
    r"(\.(tf_?records?|tfrec|tfr)|-\d+-of-\d+|^part-[-\dmr]+)" + _COMPRESSED, re.IGNORECASE
)
# Indexes, checksums, and the specs of TF-Agents, which are record files themselves.
_COMPANION_SUFFIXES = (
    INDEX_SUFFIX,
    ".idx",
    ".tfindex",
    ".tfidx",
    ".crc",
    ".md5",
    ".sha256",
    ".spec",
)
# What Earth Engine, TFDS and TF-Agents write about records. With no records, these may be tables.
_METADATA = re.compile(r"(mixer|^dataset_info|^features|^metadata)\.json$|\.(labels\.txt|pbtxt)$")
_EARTH_ENGINE_SUFFIX = re.compile(r"(-?\d{5})?\.tfrecord(\.gz)?$")
# What Hadoop and Spark leave beside data: _SUCCESS, _temporary, day=1_$folder$.
_MARKER = re.compile(r"_|.*_\$folder\$$")
# TensorBoard's logs are record files too.
_LOG = ".tfevents."
_PARTITION = re.compile(r"[^._=][^=]*=")
# A subfolder may be a vast tree of images, so the search for records in it is bounded.
_FOLDERS_SEARCHED = 64
_KINDS_OF_NAME_OPENED = 8


def folder_files(
    folder: NamedFile, all_splits: bool, on_missing: DamageHandler | None
) -> list[NamedFile]:
    """Return the files in a folder that may hold records, or else those of its partitions."""
    entries = folder.children()
    files = _without_others(_candidates(entries))
    is_bare = not files and not any(map(_is_partition, _folders(entries)))
    is_tfds = any(entry.basename == INFO for entry in entries)
    tfds = TfdsFolder.find(folder, look_below=True) if is_bare or is_tfds else None
    if tfds and any(tfds.counts.values()):
        _refuse_passing_over(folder, [] if is_tfds else _beside_version(tfds, entries))
        return _tfds_files(tfds, files, all_splits, on_missing)
    if is_bare:
        reason = "No TFRecord files directly in the folder; a pattern with /** reads its subfolders"
        raise not_found(reason, folder)
    if not (files := _with_partitions(folder, entries, files)):
        reason = "No TFRecord files in the folder's partitions; a pattern with /** takes tables too"
        raise not_found(reason, folder)
    if not all_splits:
        refuse_several_splits(folder, files, is_tfds)
    return files


def pattern_files(
    pattern: NamedFile, all_splits: bool, on_missing: DamageHandler | None
) -> list[NamedFile]:
    """Return the files that match, or else the files of the folders that do."""
    entries = matches(pattern)
    named = _sorted(entries, "file")
    data = without_companions(named)
    files = [file for file in data if not _MARKER.match(file.basename) or _judge(file) != "other"]
    # ** says no more of names than a folder does. With no records, the files may be tables.
    if pattern.basename == "**" and any(_judge(file) == "records" for file in files):
        files = _without_others(files)
    if not files:
        for one in _sorted(entries, "folder"):
            if _is_partition(one):
                files += _partition_files(one)
            elif not _MARKER.match(one.basename):
                files += folder_files(one, all_splits, on_missing)
    elif "**" not in pattern.name:
        # A pattern is the way to ask for files and not for the folders beside them, but it is not
        # meant to leave out partitions, or all the data.
        folders = _folders(entries)
        if folders and not all(map(_is_empty, files)):
            folders = list(filter(_is_partition, folders))
        _refuse_passing_over(pattern, folders)
    # A pattern that matches only indexes is meant for `index=`.
    if not (files := files or [file for file in named if _is_companion(file)]):
        raise not_found("No files match the pattern", pattern)
    return files


def without_companions(files: Sequence[NamedFile]) -> list[NamedFile]:
    files = [file for file in files if not _is_companion(file)]
    if not any(file.basename.endswith((".json", ".txt", ".pbtxt")) for file in files):
        return files
    if not (records := [file for file in files if _NAMED_AS_RECORDS.search(file.basename)]):
        return files
    # Earth Engine also calls the mixer of patches.tfrecord.gz just patches.json.
    mixers = {_EARTH_ENGINE_SUFFIX.sub("", file.basename) + ".json" for file in records}
    return [one for one in files if not (one.basename in mixers or _METADATA.search(one.basename))]


def _beside_version(tfds: TfdsFolder, entries: Entries) -> list[NamedFile]:
    """Return the folders that neither lead to `tfds` nor are its earlier versions."""
    others = (one for one in _folders(entries) if not VERSION.fullmatch(one.basename))
    return [one for one in others if not f"{tfds.root.path}/".startswith(f"{one.path}/")]


def _tfds_files(
    folder: TfdsFolder, found: list[NamedFile], all_splits: bool, on_missing: DamageHandler | None
) -> list[NamedFile]:
    """Return the shards that the metadata lists, and any other files that were `found`."""
    splits = [name for name, count in folder.counts.items() if count]
    if len(splits) > 1 and not all_splits:
        pattern = folder.shard(splits[0], 0).basename.rpartition("00000")[0]
        raise ValueError(
            f"{folder.root} is a TFDS data set with the splits {', '.join(sorted(splits))}; "
            f"choose one with tfrio.tfds.load, or with a pattern such as '{pattern}*'"
        )
    files = set(found)
    for split in splits:
        shards = folder.shards(split)
        present = {shard for shard in shards if shard in files or shard.exists()}
        absent = [shard for shard in shards if shard not in present]
        # The gaps in a set of shards show in their names, and are reported with those of others.
        if absent and not any(map(is_shard, present)):
            reason = f"the split {split!r} lacks {len(absent)} of its {len(shards)} shards"
            if on_missing is None:
                raise not_found(f"{reason}; a pattern reads the shards that are here", absent[0])
            on_missing(Damage(str(absent[0]), 0, 0, reason))
        files |= present
    if not files:
        raise not_found("None of the shards of this TFDS data set is here", folder.root)
    return sorted(files, key=lambda file: file.name)


def _without_others(files: list[NamedFile]) -> list[NamedFile]:
    """Leave out the files that are plainly something else than records."""
    verdicts = {file: _judge(file) for file in files}
    if "other" not in verdicts.values():
        return files
    # A refused download has a shard's name, whatever it holds. Reading it will say what that is.
    kinds = {kind for one in files if verdicts[one] == "records" for kind in _kinds_of_name(one)}
    return [one for one in files if verdicts[one] != "other" or kinds & {*_kinds_of_name(one)}]


def _with_partitions(folder: NamedFile, entries: Entries, own: list[NamedFile]) -> list[NamedFile]:
    """Return a folder's `own` files, or else those of its partitions, and leave out no records."""
    partitions = list(filter(_is_partition, _folders(entries)))
    others = [one for one in _folders(entries) if not _is_partition(one)]
    if not own:
        _refuse_passing_over(folder, others)
        return [file for partition in partitions for file in _partition_files(partition)]
    _refuse_passing_over(folder, partitions)
    _refuse_passing_over(folder, others, beside=own)
    return own


def _partition_files(partition: NamedFile) -> list[NamedFile]:
    """A partition with no files is no error, as a folder that the caller named would be."""
    entries = partition.children()
    return _with_partitions(partition, entries, _without_others(_candidates(entries)))


def _refuse_passing_over(
    source: NamedFile, folders: Sequence[NamedFile], beside: Sequence[NamedFile] = ()
) -> None:
    """`beside` holds the files that are read. A copy of their shards is no loss, nor is a log."""
    if not folders:
        return
    shards = {file.basename for file in beside if is_shard(file)}
    skips_logs = bool(beside) and not any(_LOG in file.basename for file in beside)

    def is_data(file: NamedFile) -> bool:
        return file.basename not in shards and not (skips_logs and _LOG in file.basename)

    for folder in folders:
        if file := _first_record_file(folder, is_data):
            raise ValueError(
                f"{source} would be read without the records in its subfolders, such as {file}; "
                "a pattern that ends in /** reads them too, and a list or a narrower pattern "
                "leaves them out"
            )


def _first_record_file(top: NamedFile, is_data: Callable[[NamedFile], bool]) -> NamedFile | None:
    waiting = deque([top])
    for _ in range(_FOLDERS_SEARCHED):
        if not waiting:
            break
        entries = waiting.popleft().children()
        files = list(filter(is_data, _candidates(entries)))
        named = [file for file in files if _NAMED_AS_RECORDS.search(file.basename)]
        samples = {_kinds_of_name(file)[0]: file for file in files}
        for file in named or list(samples.values())[:_KINDS_OF_NAME_OPENED]:
            if _judge(file) == "records":
                return file
        waiting += _folders(entries)
    return None


def _judge(file: NamedFile) -> Literal["records", "unknown", "other"]:
    """Only what is plainly something else is "other": a damaged shard must be reported."""
    if _NAMED_AS_RECORDS.search(file.basename):
        return "records"
    if not (head := _head(file)):
        return "unknown" if file.is_seekable() and not _MARKER.match(file.basename) else "other"
    if is_records(sample := content_sample(head)):
        return "records"
    found = identify(sample)
    return "unknown" if found is None or found.may_stand_for_records else "other"


def _kinds_of_name(file: NamedFile) -> list[str]:
    """Return what a name shares with those of its set: its extension, or else its form."""
    name = re.sub(_COMPRESSED, "", file.basename)
    if extension := re.search(r"\.[A-Za-z]+$", name):
        return [extension[0]]
    # As in part-7 and part-10, in part-aa and part-ab, or in cats.gz and dogs.gz.
    lettered = re.sub(r"(?<=[-_])([a-z]{1,2}|[0-9a-f]+)$", "0", name)
    compression = file.basename.removeprefix(name)
    return [re.sub(r"\d+", "0", lettered), *filter(None, [compression])]


def _head(file: NamedFile) -> bytes:
    return file.read_range(0, CONTENT_SAMPLE_SIZE) if file.is_seekable() else b""


def _is_empty(file: NamedFile) -> bool:
    return file.is_seekable() and not _head(file)


def _is_partition(folder: NamedFile) -> bool:
    return _PARTITION.match(folder.basename) is not None


def _is_companion(file: NamedFile) -> bool:
    return file.basename.endswith(_COMPANION_SUFFIXES)


def _candidates(entries: Entries) -> list[NamedFile]:
    files = _sorted(entries, "file")
    return without_companions([file for file in files if not is_hidden(file.basename)])


def _folders(entries: Entries) -> list[NamedFile]:
    folders = _sorted(entries, "folder")
    return [one for one in folders if not (_MARKER.match(one.basename) or is_hidden(one.basename))]


def _sorted(entries: Entries, kind: Kind) -> list[NamedFile]:
    return sorted((file for file in entries if entries[file] == kind), key=lambda file: file.name)
