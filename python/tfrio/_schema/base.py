"""The base of the specs, and the terms in which a spec describes itself to the other layers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, TypeAlias

from tfrio import _core
from tfrio._arrays import Array, DType, Offsets, Shape, items_of
from tfrio._schema.frozen import Frozen

Place: TypeAlias = Literal["example", "context", "feature list"]


class StoredKey(NamedTuple):
    """One key of a feature. The fields are the arguments of `_core.Column`."""

    key: str
    dtype: DType
    shape: Shape | None = None
    default: Array | None = None
    required: bool = False
    feature_list: bool = False
    raw: bool = False
    no_kind_is_missing: bool = True
    nullable: bool = False

    def column(self, label: Hashable) -> _core.Column:
        return _core.Column(label, **self._asdict())


class Decoded(Protocol):
    """The `Lists` that the decoder gives for a key."""

    values: Array
    splits: Offsets
    steps: Offsets | None


class StepKey(NamedTuple):
    """A key whose values come in rows of `width`.

    A step is one row or, with `lengths`, as many rows as that key says.
    """

    stored: StoredKey
    width: int = 1
    lengths: StepKey | None = None


class Division(NamedTuple):
    """How a feature's keys divide into steps."""

    # Outermost first. With none, the steps are not stored apart, and are cut from the whole value.
    keys: list[StepKey]
    # Reads a record that holds only the steps of a window or, if the spec is slow, any number.
    window: Spec
    # The number of steps, if the spec's shape gives it.
    stated_steps: int | None = None


class EncodedColumn(NamedTuple):
    """A table's column of tensors, each of which is decoded from one string of `stored`."""

    stored: StoredKey
    dtype: DType
    shape: tuple[int | None, ...]
    # Whether a row is a list of such tensors.
    is_list: bool
    # Takes the strings, each row's splits, and which rows have the key.
    decode: Callable[[list[bytes], Offsets, Array], Any]


class Spec(Frozen):
    """The base of the specs. A bad argument to one raises TypeError or ValueError."""

    dtype: DType

    # Whether a batch of feature lists is padded, and so comes with their lengths.
    _is_padded: ClassVar[bool] = True

    @property
    def _form(self) -> str | None:
        """TensorFlow refuses to read one key in two of its forms, such as dense and sparse."""
        return None

    @property
    def _is_slow(self) -> bool:
        """Whether decoding and encoding take long enough to be shared among threads."""
        return False

    # Keys.

    def _keys(self, name: str) -> list[StoredKey]:
        """Return the keys of the feature `name`, starting with that of its values."""
        raise NotImplementedError

    def _list_keys(self, name: str) -> list[StoredKey]:
        """As `_keys`, for a feature list."""
        raise ValueError(
            f"feature {name!r}: a {type(self).__name__} cannot read a feature list; use "
            "FixedLenSequenceFeature, RaggedFeature, VarLenFeature, RawFeature or ImageFeature"
        )

    def _shape_key(self, name: str) -> str | None:
        """Return the key under which each record gives the feature's shape, if there is one."""
        return None

    # Reading.

    def _refusal(self, place: Place) -> str | None:
        """Say why TensorFlow would not read this spec there."""
        return None

    def _assemble(self, lists: Sequence[Decoded], single: bool, threads: int) -> Any:
        """Make the result for a batch, or for a `single` record, of the lists of the keys.

        It is not called for one key with a `shape`, which the decoder itself returns as an array,
        unless that is a feature list. It raises `ListError` for a list that does not fit.
        """
        raise NotImplementedError

    # Writing. These return what to store under each key, or raise TypeError or ValueError.

    def _store(self, value: Any) -> list[Any]:
        raise NotImplementedError

    def _store_batch(self, column: Any, threads: int) -> list[Any]:
        """Store a whole column. If this raises, its values are stored one by one.

        A slow spec takes a list of values, and gives each key a list.
        """
        rows = [self._store(value) for value in items_of(column, "a column")]
        return [[row[key] for row in rows] for key in range(len(self._keys("")))]

    @property
    def _step(self) -> Spec:
        """The spec that stores one step of a feature list."""
        return self

    # Windows of steps.

    def _division(self, name: str, count: int) -> Division:
        """Say how windows of `count` steps are cut along the first axis."""
        raise ValueError(f"{name!r} is a {self!r} and has no steps; give it the offsets None")

    def _list_division(self, name: str) -> Division:
        """As `_division`, for a feature list."""
        return Division([StepKey(key) for key in BoundSpec.of_list(name, self).keys], self)

    # Arrow.

    def _table_columns(self, keys: list[StoredKey]) -> Sequence[StoredKey | EncodedColumn]:
        """Return the feature's column and any that go with it, or none if it has no Arrow form."""
        return []


class BoundSpec(NamedTuple):
    """A spec under its name in a schema."""

    name: str
    spec: Spec
    keys: list[StoredKey]

    @classmethod
    def of(cls, name: str, spec: Spec) -> BoundSpec:
        return cls(name, spec, spec._keys(name))

    @classmethod
    def of_list(cls, name: str, spec: Spec) -> BoundSpec:
        return cls(name, spec, [key._replace(feature_list=True) for key in spec._list_keys(name)])


def refuse_scalar(name: str, shape: Sequence[int | None]) -> None:
    if not shape:
        raise ValueError(f"{name!r} is a scalar and has no steps; give it the offsets None")
