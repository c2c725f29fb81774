"""`tf.errors`: the names that TensorFlow has for what tfrio and the system raise."""

from tfrio import DataLossError, Error, ParseError
from tfrio.compat._coverage import module_getattr

AlreadyExistsError = FileExistsError
InvalidArgumentError = ParseError
NotFoundError = FileNotFoundError
PermissionDeniedError = PermissionError
# No one class is the base of them all, and `except` takes a tuple.
OpError = (Error, OSError)


class OutOfRangeError(Error):
    """`get_next` was called at the end of a dataset."""


__all__ = [
    "AlreadyExistsError", "DataLossError", "InvalidArgumentError", "NotFoundError", "OpError",
    "OutOfRangeError", "PermissionDeniedError",
]  # fmt: skip
__getattr__ = module_getattr("tf.errors")
