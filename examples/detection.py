"""Turn COCO-style detection annotations into shards, and read a batch back.

Usage: python detection.py [instances.json image_folder output_prefix]
Without arguments, it draws a small data set of its own.
"""

import json
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

import tfrio

FEATURES = {
    "id": tfrio.FixedLenFeature([], "int64"),
    "image": tfrio.ImageFeature((None, None, 3)),
    "objects": {
        # Top, left, bottom and right as shares of the image, so that resizing leaves them true.
        "box": tfrio.RaggedFeature("float32", partitions=[tfrio.RaggedFeature.UniformRowLength(4)]),
        "label": tfrio.RaggedFeature("int64"),
    },
}


def build(annotations: Path, folder: Path, prefix: str) -> list[str]:
    coco = json.loads(annotations.read_bytes())
    # COCO's category ids have gaps.
    labels = {category["id"]: label for label, category in enumerate(coco["categories"])}
    objects = defaultdict(list)
    for annotation in coco["annotations"]:
        objects[annotation["image_id"]].append((annotation["bbox"], annotation["category_id"]))
    # Each item holds all that `make` needs, so a worker is sent only its own annotations.
    items = [(image, objects[image["id"]]) for image in coco["images"]]

    def make(item: Any) -> dict[str, Any]:
        image, found = item
        boxes = np.array([(y, x, y + h, x + w) for (x, y, w, h), _ in found]).reshape(-1, 4)
        return {
            "id": image["id"],
            "image": (folder / image["file_name"]).read_bytes(),
            "objects": {
                "box": boxes / ([image["height"], image["width"]] * 2),
                "label": [labels[category] for _, category in found],
            },
        }

    return tfrio.write_shards(prefix, items, make, features=FEATURES, resume=True)


def draw(folder: Path) -> Path:
    """Write images with up to three white squares each, and return their annotations."""
    images, annotations = [], []
    for number in range(16):
        pixels = np.zeros((40, 80, 3), np.uint8)
        for left in range(0, 20 * (number % 4), 20):
            pixels[10:20, left : left + 10] = 255
            annotations.append({"image_id": number, "bbox": [left, 10, 10, 10], "category_id": 17})
        (folder / f"{number}.png").write_bytes(tfrio.image.encode(pixels))
        images.append({"id": number, "file_name": f"{number}.png", "height": 40, "width": 80})
    categories = [{"id": 3, "name": "circle"}, {"id": 17, "name": "square"}]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(coco))
    return folder / "instances.json"


with tempfile.TemporaryDirectory() as scratch:
    if len(sys.argv) > 1:
        shards = build(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    else:
        shards = build(draw(Path(scratch)), Path(scratch), f"{scratch}/shards/train")
    print(f"{tfrio.count_records(shards)} images in {len(shards)} shards")
    batch = next(tfrio.read_batches(shards, FEATURES, 3))
    print("labels:", batch["objects"]["label"].to_list())
    print("boxes:", batch["objects"]["box"].to_list())
