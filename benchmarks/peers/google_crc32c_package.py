"""The `google-crc32c` package."""

from importlib.metadata import version

import google_crc32c

VERSIONS = {"google-crc32c": version("google-crc32c")}

checksum = google_crc32c.value
