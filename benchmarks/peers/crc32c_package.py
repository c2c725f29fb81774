"""The `crc32c` package."""

from importlib.metadata import version

import crc32c

VERSIONS = {"crc32c": version("crc32c")}

checksum = crc32c.crc32c
