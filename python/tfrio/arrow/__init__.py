"""Records as Arrow batches and back, which also serves Parquet, pandas, Polars and DuckDB.

A scalar or a list is a feature, a list of lists is a feature list, and null is a missing key.
"""

from tfrio._arguments import import_extra as _import_extra

_import_extra("pyarrow", "arrow")

from tfrio.arrow._reading import read  # noqa: E402
from tfrio.arrow._writing import write  # noqa: E402

__all__ = ["read", "write"]
