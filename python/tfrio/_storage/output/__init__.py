"""The one way to publish output: a file, or a set of files, appears whole or not at all."""

from tfrio._storage.output.files import OutputFile
from tfrio._storage.output.single import lock_to_append, open_output
from tfrio._storage.output.transaction import Transaction

__all__ = ["OutputFile", "Transaction", "lock_to_append", "open_output"]
