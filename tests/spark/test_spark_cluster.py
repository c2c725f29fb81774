"""Real Spark, with executors in processes of their own, against real TensorFlow."""

import json
import os
import sys
from pathlib import Path

import pytest

import tfrio
from manual import blocks
from support import ROOT, require, run_python

require("pyspark", "tensorflow")

import pyspark  # noqa: E402
from pyspark.sql import SparkSession  # noqa: E402

import tfrio.spark  # noqa: E402

pytestmark = [pytest.mark.peer, pytest.mark.timeout(900)]

ROWS = 3000


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    # Workers write under SPARK_HOME, which would otherwise be the installed package.
    home = tmp_path_factory.mktemp("spark")
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    (home / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        # The optimizing compiler costs more than these small jobs gain from it.
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        settings = {
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.driver.host": "127.0.0.1",
            "spark.task.maxFailures": "2",
            "spark.sql.warehouse.dir": str(home / "warehouse"),
            "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        }
        session = (
            SparkSession.builder.master("local-cluster[2,1,1024]")
            .config(map=settings)
            .getOrCreate()
        )
        gateway = session.sparkContext._gateway
        try:
            tfrio.spark.register(session)
            yield session
        finally:
            session.stop()
            gateway.shutdown()
            # The JVM ends when its input does.
            gateway.proc.stdin.close()
            gateway.proc.wait()


def failing(frame, attempts, marks):
    """The same rows, but the first `attempts` at task 1 fail after passing some of them on."""

    def pass_on(batches):
        task = pyspark.TaskContext.get()
        for number, batch in enumerate(batches):
            if number == 5 and task.partitionId() == 1 and task.attemptNumber() < attempts:
                (marks / f"failed-{task.attemptNumber()}").touch()
                raise RuntimeError("this attempt fails")
            yield batch

    return frame.mapInArrow(pass_on, frame.schema)


def test_tensorflow_reads_every_row_once_after_a_retry(spark, tmp_path):
    frame = spark.range(ROWS, numPartitions=2).selectExpr(
        "id", "if(id % 2 = 0, string(id), null) AS name", "array(array(id), array(1L, 2L)) AS steps"
    )
    out = tmp_path / "out"
    writer = failing(frame, 1, tmp_path).write.format("tfrio").option("compression", "gzip")
    writer.mode("overwrite").save(str(out))
    assert (tmp_path / "failed-0").exists()
    assert len(os.listdir(out)) == 2

    printed = run_python(
        """
        import json, sys
        import tensorflow as tf

        records = tf.data.TFRecordDataset(tf.io.gfile.glob(sys.argv[1] + "/*"), "GZIP")
        context, lists, _ = tf.io.parse_sequence_example(
            list(records.as_numpy_iterator()),
            {
                "id": tf.io.FixedLenFeature([], tf.int64),
                "name": tf.io.FixedLenFeature([], tf.string, "missing"),
            },
            {"steps": tf.io.RaggedFeature(tf.int64)},
        )
        names = [name.decode() for name in context["name"].numpy()]
        rows = zip(context["id"].numpy().tolist(), names, lists["steps"].to_list())
        print(json.dumps(sorted(rows)))
        """,
        out,
        timeout=300,
    )
    expected = [[i, "missing" if i % 2 else str(i), [[i], [1, 2]]] for i in range(ROWS)]
    assert json.loads(printed) == expected

    back = spark.read.format("tfrio").schema(frame.schema.toNullable()).load(str(out))
    assert sorted(back.collect()) == frame.collect()


def test_a_failed_job_leaves_the_earlier_data(spark, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    with tfrio.TFRecordWriter(out / "earlier.tfrecord") as writer:
        writer.write_example({"id": -1})
    frame = failing(spark.range(ROWS, numPartitions=2), 2, tmp_path)
    with pytest.raises(Exception, match="this attempt fails"):
        frame.write.format("tfrio").mode("overwrite").save(str(out))
    assert os.listdir(out) == ["earlier.tfrecord"]


def test_spark_reads_every_row_of_tensorflows_once(spark, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    run_python(
        """
        import sys
        import tensorflow as tf

        for part, compression in enumerate(["GZIP", ""]):
            with tf.io.TFRecordWriter(f"{sys.argv[1]}/part-{part}", compression) as writer:
                for i in range(part * 3000, (part + 1) * 3000):
                    example = tf.train.Example()
                    example.features.feature["id"].int64_list.value.append(i)
                    example.features.feature["scores"].float_list.value.extend([0.5] * (i % 3))
                    if i == 5999:
                        example.features.feature["rare"].bytes_list.value.append(b"\\xff")
                    writer.write(example.SerializeToString())
        """,
        out,
        timeout=300,
    )
    reader = spark.read.format("tfrio").option("maxPartitionBytes", 100_000)
    with pytest.raises(Exception, match="feature 'rare'.*inferLimit"):
        reader.load(str(out)).collect()

    frame = reader.option("inferLimit", "all").load(str(out))
    assert frame.schema.simpleString() == "struct<id:bigint,rare:binary,scores:array<float>>"
    rows = frame.selectExpr("*", "spark_partition_id() AS task").collect()
    assert {row.task for row in rows} == {0, 1, 2}
    expected = [(i, b"\xff" if i == 5999 else None, [0.5] * (i % 3)) for i in range(6000)]
    assert sorted(row[:3] for row in rows) == expected


def test_sql_takes_a_view_and_refuses_a_table(spark, tmp_path):
    out = tmp_path / "a b"
    writer = spark.range(3, numPartitions=1).write.format("tfrio").mode("overwrite")
    writer.option("codec", "org.apache.hadoop.io.compress.GzipCodec").save(f"file:{out}")
    assert [path.read_bytes()[:2] for path in out.iterdir()] == [b"\x1f\x8b"]
    spark.sql(f"CREATE TABLE stored USING tfrio OPTIONS (path '{out}')")
    for statement in ("INSERT INTO stored VALUES (6)", "SELECT * FROM stored"):
        with pytest.raises(Exception, match="CREATE TEMPORARY VIEW"):
            spark.sql(statement).collect()
    spark.sql(f"CREATE TEMPORARY VIEW passing USING tfrio OPTIONS (path '{out}')")
    spark.sql("INSERT INTO passing VALUES (7)")
    assert sorted(row.id for row in spark.table("passing").collect()) == [0, 1, 2, 7]


def test_partition_folders_are_columns(spark, tmp_path):
    for number, folder in enumerate(
        ["day=1/city=K%C3%B6ln", "day=2/city=__HIVE_DEFAULT_PARTITION__"]
    ):
        (tmp_path / folder).mkdir(parents=True)
        with tfrio.TFRecordWriter(tmp_path / folder / "part-00000") as writer:
            writer.write_example({"id": number})
    frame = spark.read.format("tfrio").load(str(tmp_path))
    assert frame.dtypes == [("id", "bigint"), ("day", "bigint"), ("city", "string")]
    assert sorted(frame.collect()) == [(0, 1, "Köln"), (1, 2, None)]


def test_the_manuals_code_runs(spark, tmp_path):
    def code(language):
        return "\n".join(blocks(ROOT / "docs/spark.md", language)).replace("/data/", f"{tmp_path}/")

    exec(code("python"), {"spark": spark})
    *definitions, query = code("sql").strip().splitlines()
    for statement in definitions:
        spark.sql(statement)
    assert [row.review for row in spark.sql(query).collect()] == [b"good"]
