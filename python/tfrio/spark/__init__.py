"""A PySpark data source: `register(spark)`, then `format("tfrio")` to read or write."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfrio._internal import import_extra as _import_extra

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_import_extra("pyspark", "spark")
_import_extra("pyarrow", "spark")

__all__ = ["register"]


def register(spark: SparkSession) -> None:
    """Make `format("tfrio")` known to a session. Its executors need tfrio installed."""
    from tfrio.spark._source import TFRecordSource

    spark.dataSource.register(TFRecordSource)
