"""Paths, local and remote files, and the one transaction that publishes output."""

from tfrio._storage.files import (
    CHUNK_SIZE,
    INDEX_SUFFIX,
    Chunks,
    File,
    NamedFile,
    once_only,
)
from tfrio._storage.fingerprint import END_SIZE, FileFingerprint
from tfrio._storage.formats import (
    HEADER_SIZE,
    SAMPLE_SIZE,
    Compression,
    detect_compression,
    identify,
    is_records,
)
from tfrio._storage.output import OutputFile, Transaction, lock_to_append, open_output
from tfrio._storage.paths import (
    Path,
    Paths,
    as_file,
    fetch_ranges,
    named_file,
    resolve,
    same_file,
)
from tfrio._storage.patterns import matches
from tfrio._storage.pipes import pipe_chunks
from tfrio._storage.readers import ChunkReader
from tfrio._storage.shard_sets import is_split_name, shard_suffix, split_sharded
from tfrio._storage.tfds_folder import TfdsFolder, TfdsSplit, reading_metadata
from tfrio._storage.urls import redacted
from tfrio._storage.versions import absolute, check_version, pin, version_of

__all__ = [
    "CHUNK_SIZE",
    "END_SIZE",
    "HEADER_SIZE",
    "INDEX_SUFFIX",
    "SAMPLE_SIZE",
    "ChunkReader",
    "Chunks",
    "Compression",
    "File",
    "FileFingerprint",
    "NamedFile",
    "OutputFile",
    "Path",
    "Paths",
    "TfdsFolder",
    "TfdsSplit",
    "Transaction",
    "absolute",
    "as_file",
    "check_version",
    "detect_compression",
    "fetch_ranges",
    "identify",
    "is_records",
    "is_split_name",
    "lock_to_append",
    "matches",
    "named_file",
    "once_only",
    "open_output",
    "pin",
    "pipe_chunks",
    "reading_metadata",
    "redacted",
    "resolve",
    "same_file",
    "shard_suffix",
    "split_sharded",
    "version_of",
]
