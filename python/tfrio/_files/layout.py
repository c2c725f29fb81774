"""Where a file's records lie, and how that is kept in a sidecar."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfrio._arrays.columns import Offsets
from tfrio._files import sidecar
from tfrio._files.blocks import Blocks
from tfrio._files.sidecar import Ends


class Layout(NamedTuple):
    ends: Ends
    # Where each record starts and where the last one ends, counted after decompression.
    offsets: Offsets
    # None for a plain file.
    blocks: Blocks | None = None

    def pack(self) -> bytes:
        arrays = {"record_sizes": np.diff(self.offsets)}
        if self.blocks:
            arrays |= {
                "block_bits": np.diff(self.blocks.bits),
                "block_sizes": np.diff(self.blocks.starts),
                "block_checksums": self.blocks.checksums,
                "history_sizes": np.diff(self.blocks.history_starts),
                "histories": self.blocks.histories,
            }
        return sidecar.pack(sidecar.RECORDS, self.ends, arrays)
