"""From values to files of records."""

from tfrio._write.recovery import copy_sound, repair
from tfrio._write.sharded import ShardedWriter
from tfrio._write.writer import TFRecordWriter

__all__ = [
    "ShardedWriter",
    "TFRecordWriter",
    "copy_sound",
    "repair",
]
