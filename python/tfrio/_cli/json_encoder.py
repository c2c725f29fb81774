"""The values of records as JSON."""

from __future__ import annotations

import base64
import json
from typing import Any

import numpy as np

from tfrio._arrays import Array

_USUAL_NAN = 0x7FC00000


class JsonEncoder(json.JSONEncoder):
    """Writes bytes too, as an object whose one key is `base64_key`."""

    def __init__(self, base64_key: str, **options: Any) -> None:
        super().__init__(check_circular=False, **options)
        self._base64_key = base64_key

    def default(self, o: Any) -> Any:
        if isinstance(o, bytes):
            return {self._base64_key: base64.b64encode(o).decode()}
        return super().default(o)

    def numbers(self, values: Array) -> list[Any]:
        """Return int64 or float32 values, each float in the fewest digits that give it back."""
        if values.dtype.kind != "f":
            return list(values.tolist())
        shortest = values.astype("S").astype(np.float64)
        # A JSON reader goes through float64, and rounding twice can miss from the shortest digits.
        numbers: list[Any] = np.where(
            shortest.astype(np.float32) == values, shortest, values
        ).tolist()
        for position in () if self.allow_nan else np.flatnonzero(~np.isfinite(values)):
            numbers[position] = _spelled(values[position])
        return numbers


def _spelled(value: np.float32) -> str:
    if np.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    bits = int(value.view(np.uint32))
    return "NaN" if bits == _USUAL_NAN else f"NaN({bits:#x})"


# What --json prints: strict JSON, which is safe on a terminal.
REPORT_JSON = JsonEncoder("base64", allow_nan=False)
# What `convert` writes: bytes as TensorFlow Serving spells them, and NaN as table readers do.
TABLE_JSON = JsonEncoder("b64", ensure_ascii=False, separators=(",", ":"))
