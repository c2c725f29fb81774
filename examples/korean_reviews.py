"""Turn a tab-separated file of Korean reviews into records, and read them back in two ways.

Usage: python korean_reviews.py [reviews.tsv]
The file's header names the columns id, document and label; without one, a sample is used.
"""

import csv
import io
import sys
import tempfile
from pathlib import Path

import tfrio
from tfrio.proto import Example

SAMPLE = """\
id\tdocument\tlabel
1\t배우들의 연기가 정말 좋았어요\t1
2\t"명작"이라더니 너무 지루했다\t0
3\t\t0
4\t다시 보고 싶은 영화 👍\t1
"""

FEATURES = {
    "id": tfrio.FixedLenFeature([], "int64"),
    "document": tfrio.FixedLenFeature([], "string"),
    "label": tfrio.FixedLenFeature([], "int64"),
}

table = Path(sys.argv[1]).read_text(encoding="utf-8-sig") if len(sys.argv) > 1 else SAMPLE

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "reviews.tfrecord")
    with tfrio.TFRecordWriter(path, features=FEATURES) as writer:
        # A quotation mark in a review is part of its text.
        for row in csv.DictReader(io.StringIO(table), delimiter="\t", quoting=csv.QUOTE_NONE):
            writer.write_example(
                {"id": int(row["id"]), "document": row["document"], "label": int(row["label"])}
            )
    records = list(tfrio.read_records(path))

# Text is stored as UTF-8 and comes back as bytes, so both ways end in `decode`.
print("Through Example.ParseFromString:")
example = Example()
for record in records:
    example.ParseFromString(record)
    feature = example.features.feature
    print(feature["label"].int64_list.value[0], feature["document"].bytes_list.value[0].decode())

print("Through parse_example:")
batch = tfrio.parse_example(records, FEATURES)
for label, document in zip(batch["label"], batch["document"], strict=True):
    print(label, document.decode())
