"""Reading features.json, in its three forms, as a tree of dicts with a `Leaf` for each tensor."""

from __future__ import annotations

import errno
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

from tfrio._proto_json import field, integer, lookup, parse_object, typed
from tfrio._schema import AlignedGroup, Spec, flatten
from tfrio._storage import TfdsFolder, reading_metadata
from tfrio.tfds._steps import Steps
from tfrio.tfds._tensors import Shape, Tensor, Unreadable

Json: TypeAlias = dict[str, Any]

FEATURES = "features.json"

_DEEPEST = 32
_LONGEST_PATH = 1024
_MOST_FEATURES = 2**15

_TFDS_CLASS = re.compile(r"(?:(?:tensorflow_datasets|tfds)\.[\w.]*?)?(\w+)")
# The field that holds a feature's content, and the class that it stands for if none is named.
_KINDS = {
    "featuresDict": "FeaturesDict",
    "sequence": "Sequence",
    "tensor": "Tensor",
    "classLabel": "ClassLabel",
    "image": "Image",
    "video": "Video",
    "audio": "Audio",
    "boundingBox": "BBoxFeature",
    "text": "Text",
    "translation": "Translation",
}
_DTYPE = re.compile(r"string|bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128)")
_OLD_DTYPES = {"object": "string", "str": "string", "half": "float16", "double": "float64"}


class Leaf(NamedTuple):
    path: str
    tensor: Tensor | Unreadable
    # The file that may hold the names of its classes.
    labels: str | None = None
    # Its entry in features.json, if TFDS wrote that, and how many sequences are around the entry.
    entry: Json | None = None
    entry_level: int = 0

    def spec(self, decode_images: bool = True) -> Spec:
        tensor = self.tensor
        if isinstance(tensor, Unreadable):
            return tensor
        return (tensor if decode_images else tensor.undecoded()).simplest(self.path)


class _Place(NamedTuple):
    """Where a feature is: under which names, in sequences of which lengths, and how deep."""

    # Numbers the features of the whole file.
    numbers: Iterator[int]
    names: tuple[str, ...] = ()
    lengths: Shape = ()
    depth: int = 0

    def child(self, name: str) -> _Place:
        child = self._replace(names=(*self.names, name))
        if next(self.numbers) >= _MOST_FEATURES:
            raise ValueError(f"there are more than the limit of {_MOST_FEATURES} features")
        if len(child.path.encode()) > _LONGEST_PATH:
            raise ValueError(f"a feature's path is over the limit of {_LONGEST_PATH} bytes")
        return child

    def repeated(self, length: int | None) -> _Place:
        return self._replace(lengths=(*self.lengths, length))

    @property
    def path(self) -> str:
        return "/".join(self.names)

    def leaf(self, shape: Shape, dtype: str, encoding: str = "none", **options: Any) -> Leaf:
        if not _DTYPE.fullmatch(dtype):
            return self.unreadable(f"tfrio does not read the dtype {dtype[:50]!r}")
        tensor = Tensor((*self.lengths, *shape), dtype, len(self.lengths), encoding, **options)
        leaf = Leaf(self.path, tensor)
        leaf.spec()  # Refuses a shape or a dtype that makes no sense, while the file is known.
        return leaf

    def unreadable(self, reason: str) -> Leaf:
        return Leaf(self.path, Unreadable(reason))

    def labelled(self, leaf: Leaf) -> Leaf:
        name = "-".join(name.replace("/", ".") for name in self.names)
        return leaf._replace(labels=f"{name}.labels.txt")


def read_features(folder: TfdsFolder) -> Json:
    file = folder.root.child(FEATURES)
    if not file.exists():
        reason = "This file describes the features; without it, read the shards with tfrio.Source"
        raise FileNotFoundError(errno.ENOENT, reason, str(file))
    with reading_metadata(file) as content:
        return parse_features(parse_object(content))


def parse_features(content: Json) -> Json:
    tree = _feature(content, _Place(itertools.count()))
    if isinstance(tree, Leaf):
        why = tree.tensor.reason if isinstance(tree.tensor, Unreadable) else "it is a tensor"
        raise ValueError(f"the top level must be a FeaturesDict, but {why}")
    flatten(tree)  # Refuses two features at one path.
    return tree


def leaves(tree: Json) -> Iterator[Leaf]:
    for node in tree.values():
        yield from [node] if isinstance(node, Leaf) else leaves(node)


def _feature(node: Any, place: _Place) -> Json | Leaf:
    if place.depth > _DEEPEST:
        raise ValueError(f"features are nested deeper than the limit of {_DEEPEST}")
    place = place._replace(depth=place.depth + 1)
    try:
        name, content, is_proto = _unwrap(typed(node, dict, "a feature"))
        kind = match[1] if (match := _TFDS_CLASS.fullmatch(name[:200])) else None
        if kind in ("Sequence", "Dataset"):
            place = place.repeated(_length(lookup(content, "length")) or None)
        elif kind == "FeaturesDict":
            content = field(content, "features", dict) if is_proto else content
        else:
            unknown = f"tfrio does not know the feature class {name[:200]!r}"
            found = _leaves(kind, content, place) or place.unreadable(unknown)
            if isinstance(found, Leaf) and _is_by_tfds(node):
                return found._replace(entry=node, entry_level=len(place.lengths))
            return found
    except ValueError as error:
        raise ValueError(f"feature {place.path!r}: {error}" if place.names else error) from None
    if kind == "FeaturesDict":
        return {key: _feature(child, place.child(key)) for key, child in content.items()}
    inner = _feature(lookup(content, "feature"), place)
    if type(inner) is dict:
        inner = AlignedGroup(inner, len(place.lengths))
    return Steps.of(inner) if kind == "Dataset" and isinstance(inner, AlignedGroup) else inner


def _is_by_tfds(node: Json) -> bool:
    name = field(node, "pythonClassName", str)
    return name.startswith("tensorflow_datasets.") and lookup(node, "jsonFeature") is None


def _unwrap(node: Json) -> tuple[str, Json, bool]:
    """Return a feature's class, its content, and whether that is protobuf's JSON."""
    if "type" in node:
        name, content = field(node, "type", str), node.get("content", {})
        content = parse_object(content) if isinstance(content, str) else content
        return name, typed(content, dict, "content"), bool(node.get("proto_cls"))
    name = field(node, "pythonClassName", str)
    if custom := field(field(node, "jsonFeature", dict), "json", str):
        return name, parse_object(custom), False
    for kind, usual in _KINDS.items():
        if lookup(node, kind) is not None:
            return name or usual, field(node, kind, dict), True
    if not name:
        raise ValueError("it names no class of feature")
    return name, {}, True


def _leaves(kind: str | None, content: Json, place: _Place) -> Json | Leaf | None:
    """Return what a feature is made of, or None if its class is unknown."""
    match kind:
        case "Audio" if field(content, "lazyDecode", bool):
            return place.unreadable("tfrio does not decode audio that is stored as a file")
        case "Tensor" | "Scalar" | "Audio":
            shape = _shape(content, (None,) if kind == "Audio" else ())
            dtype = _dtype(content, "int64" if kind == "Audio" else "")
            encoding = field(content, "encoding", str).lower() or "none"
            if encoding not in ("none", "bytes", "zlib"):
                return place.unreadable(f"tfrio does not know the encoding {encoding[:50]!r}")
            if encoding != "none" and dtype == "string":
                raise ValueError(f"strings cannot have the encoding {encoding!r}")
            return place.leaf(shape, dtype, encoding, optional=field(content, "optional", bool))
        case "Text":
            has_tokens = field(content, "useEncoder", bool)
            return place.leaf((None,), "int64") if has_tokens else place.leaf((), "string")
        case "ClassLabel":
            return place.labelled(place.leaf((), "int64"))
        case "BBoxFeature":
            return place.leaf((4,), "float32")
        case "Image" | "LabeledImage":
            shape = _shape(content, (None, None, 3 if kind == "Image" else 1))
            image = _image(content, shape, place)
            return image if kind == "Image" else place.labelled(image)
        case "Video":
            length, *frame = _shape(content, (None, None, None, 3))
            return _image(content, tuple(frame), place.repeated(length))
        case "Translation" if not field(content, "variableLanguagesPerExample", bool):
            names = [typed(name, str, "a language") for name in field(content, "languages", list)]
            return {name: place.child(name).leaf((), "string") for name in names}
        case "Translation" | "TranslationVariableLanguages":
            names, place = ["language", "translation"], place.repeated(None)
            strings = {name: place.child(name).leaf((), "string") for name in names}
            return AlignedGroup(strings, len(place.lengths))
    return None


def _image(content: Json, shape: Shape, place: _Place) -> Leaf:
    is_jpeg = field(content, "encodingFormat", str).lower() in ("jpeg", "jpg")
    dtype = _dtype(content, "uint8")
    options = [("format", "jpeg" if is_jpeg else "png")]
    return place.leaf(shape, dtype, "image", image_options=options)


def _shape(content: Json, default: Shape) -> Shape:
    shape = lookup(content, "shape") or []
    axes = field(shape, "dimensions", list) if isinstance(shape, dict) else shape
    if len(typed(axes, list, "shape")) > _DEEPEST:
        raise ValueError(f"its shape has more than the limit of {_DEEPEST} axes")
    return tuple(map(_length, axes)) or default


def _length(value: Any) -> int | None:
    length = -1 if value is None else integer(value, "a length", least=-1)
    return None if length == -1 else length


def _dtype(content: Json, default: str) -> str:
    if not (name := field(content, "dtype", str) or default):
        raise ValueError("it has no dtype")
    return _OLD_DTYPES.get(name, name)
