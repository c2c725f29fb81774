"""From a schema to features.json, and to the specs that store values as that file says."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from tfrio._arrays import STRING, dtype_name
from tfrio._schema import (
    AlignedGroup,
    Features,
    ImageFeature,
    RaggedFeature,
    Spec,
    as_specs,
    copy_schema,
    flatten,
)
from tfrio.tfds._features import FEATURES, Json, leaves, parse_features
from tfrio.tfds._images import PortableImage
from tfrio.tfds._info import FolderSchema
from tfrio.tfds._labels import Labelled, checked_names
from tfrio.tfds._specs import as_tensor
from tfrio.tfds._steps import Steps
from tfrio.tfds._tensors import Shape, Tensor

_MODULES = {
    "ClassLabel": "class_label_feature",
    "Dataset": "dataset_feature",
    "FeaturesDict": "features_dict",
    "Image": "image_feature",
    "LabeledImage": "labeled_image",
    "Sequence": "sequence_feature",
    "Tensor": "tensor_feature",
    "Text": "text_feature",
}


class Description:
    """A schema and its class names, as TFDS declares them. It refuses what TFDS cannot express.

    Attributes:
        tree: What reading the folder's features.json will give.
        labels: The class names, by path.
        inherited: The leaves of another folder, by path, where `info` gave the specs.
    """

    def __init__(self, features: Features, labels: Mapping[str, Any] | None) -> None:
        self._specs = as_specs(features)
        if not self._specs:
            raise ValueError("the schema is empty: name at least one feature to write")
        self._schema = copy_schema(features) or {}
        origin = features if isinstance(features, FolderSchema) else FolderSchema({}, {}, {})
        self.inherited = {
            path: leaf
            for path, leaf in origin.leaves.items()
            if leaf.spec() == self._specs.get(path) and isinstance(leaf.tensor, Tensor)
        }
        if labels is None:
            labels = {
                path: names for path, names in origin.labels.items() if path in self.inherited
            }
        self.labels = self._checked(labels)
        self._inherited_labels = origin.labels
        self._tensors: dict[str, Tensor] = {}
        self._content = self._group(self._schema, "", 0)
        self.tree = parse_features(self._content)

    def files(self) -> dict[str, bytes]:
        """Return features.json and the files of class names."""
        texts = {FEATURES: json.dumps(self._content, indent=2)}
        for leaf in leaves(self.tree):
            if leaf.labels is not None and leaf.path in self.labels:
                names = "\n".join(self.labels[leaf.path])
                if texts.setdefault(leaf.labels, names) != names:
                    raise ValueError(f"rename {leaf.path!r}: another feature has {leaf.labels} too")
        return {name: f"{text}\n".encode() for name, text in texts.items()}

    def storing_schema(self) -> dict[str, Any]:
        """Return the schema that takes the caller's values, and stores them under TFDS's keys."""
        return self._storing_group(self._schema, "")

    def _storing_group(self, group: Features, prefix: str) -> dict[str, Any]:
        specs = {
            key: self._storing_group(inner, f"{prefix}{key}/")
            if isinstance(inner, Mapping)
            else self._storing_spec(prefix + key, inner)
            for key, inner in group.items()
        }
        return group.holding(specs) if isinstance(group, AlignedGroup) else specs

    def _storing_spec(self, path: str, spec: Spec) -> Spec:
        tensor = self._tensors[path]
        # TFDS has its own keys for nested rows, and stores a uint64 as its bits.
        if isinstance(spec, RaggedFeature | Tensor) or tensor.dtype == "uint64":
            spec = tensor.simplest(path)
        if isinstance(spec, ImageFeature):
            return PortableImage.like(spec)
        is_class = path in self.labels and tensor.encoding != "image"
        return Labelled(spec, self.labels[path]) if is_class else spec

    def _checked(self, labels: Mapping[str, Any]) -> dict[str, list[str]]:
        if not isinstance(labels, Mapping):
            raise TypeError("labels must map a feature's path to its names: {'label': [...]}")
        if unknown := [path for path in labels if path not in self._specs]:
            raise ValueError(
                f"labels has {unknown[0]!r}, but the features are {list(self._specs)[:100]}"
            )
        return {path: checked_names(path, names) for path, names in labels.items()}

    def _group(self, group: Features, prefix: str, outer: int) -> Json:
        """Declare a dict that lies in `outer` sequences."""
        levels = group.axes if isinstance(group, AlignedGroup) else outer
        members = {
            key: self._group(inner, f"{prefix}{key}/", levels)
            if isinstance(inner, Mapping)
            else self._leaf(prefix + key, inner, levels)
            for key, inner in group.items()
        }
        entry = _entry("FeaturesDict", featuresDict={"features": members})
        for level in reversed(range(outer, levels)):
            tensors = {prefix + key: self._tensors[prefix + key] for key in flatten(group)}
            kind = "Dataset" if isinstance(group, Steps) and level == outer else "Sequence"
            entry = _sequence(entry, _shared_length(tensors), kind)
        return entry

    def _leaf(self, path: str, spec: Spec, outer: int) -> Json:
        self._tensors[path] = tensor = as_tensor(path, spec, outer)
        names, leaf = self.labels.get(path), self.inherited.get(path)
        if leaf and leaf.entry and names in (None, self._inherited_labels.get(path)):
            entry, level = leaf.entry, leaf.entry_level
        elif names:
            entry, level = _classes(path, tensor, len(names))
        else:
            entry, level = _element(tensor), tensor.levels
        for length in reversed(tensor.shape[outer:level]):
            # TFDS cannot parse nested sequences of known lengths.
            entry = _sequence(entry, length if tensor.levels < 2 else None)
        return entry


def _shared_length(tensors: Mapping[str, Tensor]) -> int | None:
    paths = {tensor.shape[0]: path for path, tensor in tensors.items() if tensor.levels < 2}
    if len(paths) > 1:
        found = " and ".join(f"{path!r} has {n or 'any number'}" for n, path in paths.items())
        raise ValueError(f"specs differ in their steps: {found}; add features as Steps({{...}})")
    return next(iter(paths), None) if all(one.levels < 2 for one in tensors.values()) else None


def _element(tensor: Tensor) -> Json:
    shape, dtype = _shape(tensor._element), dtype_name(tensor.dtype)
    if tensor.encoding == "image":
        return _entry("Image", image=_image(tensor))
    if tensor.dtype == STRING and not tensor._element and not tensor.optional:
        return _entry("Text", text={})
    content = {"shape": shape, "dtype": dtype, "encoding": tensor.encoding}
    return _entry("Tensor", tensor=content | ({"optional": True} if tensor.optional else {}))


def _image(tensor: Tensor) -> Json:
    content = {"shape": _shape(tensor._element), "dtype": tensor.dtype.name}
    # TFDS takes a format only with a number of channels.
    format = dict(tensor.image_options)["format"]
    return content | ({"encodingFormat": format} if tensor.shape[-1] else {})


def _classes(path: str, tensor: Tensor, count: int) -> tuple[Json, int]:
    """Declare an element that holds classes. Return how many sequences are around it too."""
    classes, rank = {"numClasses": str(count)}, len(tensor.shape)
    if tensor.dtype.kind in "iu" and not tensor.optional:
        if tensor.encoding == "none" and rank <= max(tensor.levels, 1):
            return _entry("ClassLabel", classLabel=classes), rank
        is_image = tensor.encoding == "image" and tensor.shape[-1] == 1
        if is_image and (mask := _image(tensor))["encodingFormat"] == "png":
            return _entry("LabeledImage", image=mask | {"label": classes}), tensor.levels
    raise ValueError(
        f"feature {path!r} cannot have labels, which are for an integer with no default_value, "
        "a list of those, or a PNG of one channel"
    )


def _sequence(element: Json, length: int | None, kind: str = "Sequence") -> Json:
    return _entry(kind, sequence={"feature": element, "length": _length(length)})


def _entry(kind: str, **content: Json) -> Json:
    name = f"tensorflow_datasets.core.features.{_MODULES[kind]}.{kind}"
    return {"pythonClassName": name, **content}


def _shape(shape: Shape) -> Json:
    return {"dimensions": list(map(_length, shape))} if shape else {}


def _length(length: int | None) -> str:
    return str(-1 if length is None else length)
