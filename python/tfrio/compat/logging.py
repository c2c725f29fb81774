"""`tf.logging`, on the standard logger "tensorflow", which is the one that scripts configure."""

import logging
from logging import DEBUG, ERROR, FATAL, INFO, WARN

from tfrio.compat._coverage import module_getattr

__all__ = [
    "DEBUG", "ERROR", "FATAL", "INFO", "WARN", "debug", "error", "fatal", "get_verbosity", "info",
    "log", "set_verbosity", "warn", "warning",
]  # fmt: skip
__getattr__ = module_getattr("tf.logging")

_logger = logging.getLogger("tensorflow")
debug, info, error, fatal = _logger.debug, _logger.info, _logger.error, _logger.critical
warn = warning = _logger.warning
log, get_verbosity = _logger.log, _logger.getEffectiveLevel


def get_logger() -> logging.Logger:
    """Return the logger, which writes to stderr unless it has a handler already."""
    if not _logger.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        _logger.addHandler(handler)
    return _logger


def set_verbosity(v: int | str) -> None:
    """Show the messages of level `v` and above."""
    get_logger().setLevel(v)
