"""From values to files of records."""

from tfrio._write.build import Build, write_shards
from tfrio._write.names import ShardNames
from tfrio._write.recipe import Recipe
from tfrio._write.recovery import copy_sound, repair
from tfrio._write.sharded import ShardedWriter
from tfrio._write.shards import Shard
from tfrio._write.writer import TFRecordWriter

__all__ = [
    "Build",
    "Recipe",
    "Shard",
    "ShardNames",
    "ShardedWriter",
    "TFRecordWriter",
    "copy_sound",
    "repair",
    "write_shards",
]
