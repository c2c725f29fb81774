"""Finding a file's layout by reading it."""

from __future__ import annotations

import contextlib
from functools import partial

from tfrio import _core
from tfrio._compression import BlockRecorder, find_blocks, open_segment
from tfrio._errors import Damage, DamageHandler, DataLossError
from tfrio._index.fileset import FileSet
from tfrio._index.layout import Layout
from tfrio._storage import File, FileFingerprint, version_of


def scan_layout(fileset: FileSet) -> Layout:
    """Scan a set of one file."""
    (file,) = fileset.files
    return scan_file(fileset, file, FileFingerprint.of(file))


def scan_file(fileset: FileSet, file: File, ends: FileFingerprint) -> Layout:
    """Scan one file of a set. With `on_damage`, which is not called, damage is no error."""
    try:
        return _scan(fileset, file, ends, None)
    except DataLossError:
        if fileset.on_damage is None:
            raise
    # Recovery reads every byte, so it is kept for the files that need it.
    damage: list[Damage] = []
    layout = _scan(fileset, file, ends, damage.append)
    if layout.blocks is None:
        return layout._replace(damage=[one for one in damage if one.start >= layout.offsets[-1]])
    offsets = layout.offsets[layout.offsets <= damage[0].start] if damage else layout.offsets
    return layout._replace(offsets=offsets, damage=damage)


def _scan(
    fileset: FileSet, file: File, ends: FileFingerprint, on_damage: DamageHandler | None
) -> Layout:
    options = _core.ReadOptions(
        check_crc=fileset.check_crc, max_record_size=fileset.max_record_size, on_damage=on_damage
    )
    is_compressed = bool(fileset.compression_of(ends))
    # The version learns the records' checksums, to tell a mere touch from a change.
    version = None if is_compressed else version_of(file)
    if version and _core.is_record_header(ends.head) and not (fileset.progress or on_damage):
        return Layout(
            ends, _core.scan_plain_file(version, options, fileset.evidence.count_of(file))
        )
    recorder = BlockRecorder()
    inflater = partial(find_blocks, into=recorder)
    opening = open_segment(file, fileset.compression, inflater, fileset.progress)
    with contextlib.closing(opening):
        # A scan stands in for the index, so a stale one must not fail it.
        segments = (fileset.evidence.added_to(segment, file, None) for segment in opening)
        offsets = _core.scan_offsets(segments, options, version)
    return Layout(ends, offsets, recorder.blocks(int(offsets[-1])) if is_compressed else None)
