"""A PySpark data source: `register(spark)`, then `format("tfrio")` to read or write."""

from __future__ import annotations

from tfrio._arguments import import_extra as _import_extra

_import_extra("pyspark", "spark")
_import_extra("pyarrow", "spark")

from pyspark.sql import SparkSession  # noqa: E402

__all__ = ["register"]


def register(spark: SparkSession) -> None:
    """Make `format("tfrio")` known to the session `spark`. Its executors need tfrio installed."""
    from tfrio.spark._source import TFRecordSource

    spark.dataSource.register(TFRecordSource)
