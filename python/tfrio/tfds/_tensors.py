"""The specs for TFDS's tensors. Most are stored in a way that a public spec reads."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

import tfrio
from tfrio._arrays import STRING, Array, as_array, items_of, stack_leaves
from tfrio._pool import ordered_map
from tfrio._schema import Decoded, Division, ListError, Spec, StoredKey, check_shape, refuse_scalar
from tfrio.tfds._images import PortableImage

Shape: TypeAlias = tuple[int | None, ...]

# The most that one value may inflate to, or be filled to where it is absent.
_MOST_BYTES = 2**31
# FixedLenFeature holds its default as Python numbers.
_LARGEST_DEFAULT = 16


class Unreadable(Spec):
    """Stands in a schema for a feature that tfrio cannot decode. Using it is an error."""

    reason: str

    def __init__(self, reason: str) -> None:
        super().__init__(reason=reason)

    def _keys(self, name: str) -> NoReturn:
        raise ValueError(
            f"feature {name!r}: {self.reason}; leave it out by naming the features that you "
            "want in tfrio.tfds.load(..., keys=[...])"
        )


class Tensor(Spec):
    """Any of TFDS's tensors, decoded a record at a time. A batch is stacked, or else listed.

    The first `levels` axes of `shape` are those of the sequences around it. Each of their elements
    is one string if `encoding` is "bytes", "zlib" or "image", and plain values if it is "none".
    `image_options` are pairs of a keyword of `ImageFeature` and its value.
    """

    shape: Shape
    levels: int
    encoding: str
    optional: bool
    image_options: tuple[tuple[str, Any], ...]

    def __init__(
        self,
        shape: Shape,
        dtype: Any,
        levels: int = 0,
        encoding: str = "none",
        optional: bool = False,
        image_options: Iterable[tuple[str, Any]] = (),
    ) -> None:
        kind = STRING if dtype == "string" else np.dtype(dtype)
        super().__init__(
            shape=tuple(shape),
            dtype=kind,
            levels=levels,
            encoding=encoding,
            optional=optional,
            image_options=tuple(image_options),
        )

    def simplest(self, name: str) -> Spec:
        """Return the public spec that reads the same, or this one if there is none."""
        shape: Any = self.shape
        is_fixed = None not in shape and self.levels < 2
        if self.encoding == "image":
            if len(self._element) != 3:
                return Unreadable("an image without three axes needs decode_images=False")
            if self.levels < 2:
                return self._image_spec(shape)
        elif self.encoding != "none":
            if is_fixed and (self.encoding, self.levels, self.optional) == ("bytes", 0, False):
                return tfrio.RawFeature(shape, self.dtype)
        elif self._flat_shape.count(None) > 1 or (None in self._flat_shape and 0 in self._element):
            return Unreadable(f"its stored values do not tell the unknown lengths of {list(shape)}")
        elif self.dtype != np.uint64:
            if is_fixed and not (self.optional and math.prod(shape) > _LARGEST_DEFAULT):
                default = self._filled() if self.optional else None
                return tfrio.FixedLenFeature(shape, self.dtype, default)
            if self._flat_shape[0] is None:
                ragged = self._ragged(name, self.dtype, self._flat_shape[1:])
                return ragged._replace(value_key=None) if ragged.value_key == name else ragged
        return self

    def undecoded(self) -> Tensor:
        """Return the tensor that reads each image as its bytes."""
        strings = Tensor(self.shape[: self.levels], "string", self.levels)
        return strings if self.encoding == "image" else self

    @property
    def _element(self) -> Shape:
        return self.shape[self.levels :]

    @property
    def _flat_shape(self) -> Shape:
        """The shape without the rows of nested sequences."""
        return self.shape if self.levels < 2 else (None, *self._element)

    @property
    def _is_fillable(self) -> bool:
        return self.optional and None not in self.shape and self.levels < 2

    def _ragged(self, key: str, dtype: Any, row: Any = ()) -> tfrio.RaggedFeature:
        spec = tfrio.RaggedFeature
        nested = [spec.RowLengths(f"{key}/ragged_row_lengths_{n}") for n in range(self.levels - 1)]
        value_key = f"{key}/ragged_flat_values" if nested else key
        return spec(dtype, value_key, [*nested, *map(spec.UniformRowLength, row)], "int64")

    def _stored(self, name: str) -> list[tfrio.RaggedFeature]:
        """Return the specs of the values and, if they are stored too, of the elements' shapes."""
        if self.encoding == "none":
            row = self._element if self.levels and all(self._element) else ()
            # TFDS stores the bits of a uint64 as an int64.
            return [self._ragged(name, "int64" if self.dtype == np.uint64 else self.dtype, row)]
        if self.encoding == "image" or self._element.count(None) < 2:
            return [self._ragged(name, STRING)]
        shapes = self._ragged(f"{name}/shape", "int64", [len(self._element)])
        return [self._ragged(f"{name}/value", STRING), shapes]

    @property
    def _is_slow(self) -> bool:
        return self.encoding in ("image", "zlib")

    def _keys(self, name: str) -> list[StoredKey]:
        values, *others = (key for spec in self._stored(name) for key in spec._keys(name))
        # An absent key reads as no values, which only an unknown length or `optional` allows.
        shape = self.shape if self.encoding == "none" else self.shape[: self.levels]
        is_required = not self.optional and self.levels < 2 and all(shape)
        return [values._replace(required=is_required, no_kind_is_missing=False), *others]

    def _division(self, name: str, count: int) -> Division:
        refuse_scalar(name, self.shape)
        is_divided = self.levels and (self.encoding != "none" or all(self._element))
        if not is_divided or self._is_fillable:
            return Division([], self)
        keys = [key for spec in self._stored(name) for key in spec._division(name, count).keys]
        return Division(keys, self._replace(shape=(None, *self.shape[1:])), self.shape[0])

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Any:
        specs = self._stored("")
        each = len(lists) // len(specs)
        batches = [
            spec._assemble(lists[number * each : (number + 1) * each], False, 1)
            for number, spec in enumerate(specs)
        ]
        records = list(zip(*batches, strict=True))

        def decode(number: int) -> Any:
            try:
                return self._decode(*records[number])
            except ListError as error:
                raise ListError(number, str(error), error.kind) from None
            except (ValueError, zlib.error) as error:
                raise ListError(number, str(error)) from None

        values = list(ordered_map(decode, range(len(records)), threads if self._is_slow else 1))
        return values[0] if single else stack_leaves(values) if values else values

    def _decode(self, stored: Any, shapes: Any = None) -> Any:
        """Make one record's value of what `_stored` reads."""
        flat = _flat(stored)
        if self._is_fillable and len(flat) == 0:
            return self._filled()[()]
        if self.levels > (self.encoding == "none") and self.shape[0] is not None:
            _check_count(len(stored), self.shape[0])
        if self.encoding == "none":
            values = _reshaped(flat.view(self.dtype), self._flat_shape)
        else:
            if not self.levels:
                _check_count(len(flat), 1)
            values = self._decode_strings(flat.tolist(), shapes)
            values = values if self.levels else values[0]
        if self.levels < 2:
            return values[()] if not self.shape else values
        if isinstance(values, list):
            elements = np.fromiter(values, object, len(values))
            return tfrio.Ragged(elements, stored.nested_row_splits).to_list()
        return tfrio.Ragged(values, stored.nested_row_splits)

    def _decode_strings(self, strings: list[bytes], shapes: Any) -> Any:
        if not strings:
            return np.empty([0, *(length or 0 for length in self._element)], self.dtype)
        if self.encoding == "image":
            return self._image_spec(self._element)._decode(strings)
        stated = [self._element] * len(strings) if shapes is None else _flat(shapes).tolist()
        _check_count(len(stated), len(strings))
        return stack_leaves(list(map(self._decode_bytes, strings, stated)))

    def _decode_bytes(self, data: bytes, shape: Any) -> Array:
        for stated, wanted in zip(shape, self._element, strict=True):
            if wanted not in (None, stated) or (stated or 0) < 0:
                raise ValueError(f"expected shape {list(self._element)}, found {shape}")
        if self.encoding == "zlib":
            size = _MOST_BYTES if None in shape else math.prod(shape) * self.dtype.itemsize
            limit, inflater = min(size, _MOST_BYTES), zlib.decompressobj()
            data = inflater.decompress(data, limit + 1)
            if not inflater.eof:
                raise ValueError(f"its zlib stream is cut short, or holds over {limit} bytes")
        return _reshaped(np.frombuffer(data, self.dtype), shape)

    def _store(self, value: Any) -> list[Any]:
        elements, lengths = [value], []
        for stated in self.shape[: self.levels]:
            rows = [items_of(element, "a sequence") for element in elements]
            for row in rows:
                _check_count(len(row), len(row) if stated is None else stated)
            lengths.append(np.array([len(row) for row in rows], np.int64))
            elements = [element for row in rows for element in row]
        # The length of the outermost sequence is not stored.
        return [stored for own in self._encode(elements) for stored in (own, *lengths[1:])]

    def _encode(self, elements: list[Any]) -> list[Array]:
        """Return what each of `_stored` holds for the elements."""
        if self.encoding == "image":
            return PortableImage.like(self._image_spec((None, *self._element)))._store(elements)
        arrays = [self._as_element(element) for element in elements]
        if self.encoding == "none":
            if len({array.size for array in arrays}) > 1:
                raise ValueError("its elements differ in shape, which needs an encoding")
            values = np.concatenate([np.empty(0, self.dtype), *(each.ravel() for each in arrays)])
            return [values.view(np.int64) if self.dtype == np.uint64 else values]
        encode = zlib.compress if self.encoding == "zlib" else bytes
        strings = np.fromiter((encode(array.tobytes()) for array in arrays), object, len(arrays))
        if self._element.count(None) < 2:
            return [strings]
        return [strings, np.array([array.shape for array in arrays], np.int64).ravel()]

    def _as_element(self, value: Any) -> Array:
        array = as_array(value, self.dtype)
        wanted = tuple(-1 if length is None else length for length in self._element)
        if wanted.count(-1) < 2:
            check_shape(array.shape, wanted)
        elif array.ndim != len(wanted) or any(
            length not in (-1, found) for length, found in zip(wanted, array.shape, strict=True)
        ):
            raise ValueError(f"expected shape {list(self._element)}, found {list(array.shape)}")
        return array

    def _image_spec(self, shape: Shape) -> tfrio.ImageFeature:
        # Asked for one channel of a PNG with a palette, TensorFlow gives its colours as grey.
        palette = "colors" if shape[-1] == 1 and self.dtype != np.float32 else None
        usual: dict[str, Any] = {"dtype": self.dtype, "palette": palette}
        return tfrio.ImageFeature(shape, **usual | dict(self.image_options))

    def _filled(self) -> Array:
        """Return what TFDS reads for an optional value that is absent."""
        shape: Any = self.shape
        if math.prod(shape) * self.dtype.itemsize > _MOST_BYTES:
            raise ValueError(f"it is absent, and its shape {list(shape)} is too large to fill")
        match self.dtype.kind:
            case "i" | "u":
                least: Any = np.iinfo(self.dtype).min
            case "f":  # TFDS passes it through float32.
                least = -math.inf if self.dtype == np.float64 else np.finfo(self.dtype).min
            case _:
                least = b"" if self.dtype == STRING else False
        return np.full(shape, np.array(least, self.dtype))


def _flat(stored: Any) -> Any:
    return stored.flat_values if isinstance(stored, tfrio.Ragged) else stored


def _reshaped(values: Array, shape: Shape) -> Array:
    try:
        return values.reshape([-1 if length is None else length for length in shape])
    except ValueError:
        raise ValueError(f"its {values.size} values do not fit the shape {list(shape)}") from None


def _check_count(found: int, wanted: int) -> None:
    if found != wanted:
        raise ValueError(f"expected {wanted} element(s), found {found}")
