"""Applies the same random steps to two sets of message classes, and compares all that they give."""

import collections
import copy
import pickle
import random
import types
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from google.protobuf import json_format, message_factory, text_format
from google.protobuf.internal import api_implementation
from google.protobuf.message import Message

import tfrio.compat
from tfrio import proto

FIELDS = {
    "BytesList": {"value": "bytes"},
    "FloatList": {"value": "floats"},
    "Int64List": {"value": "ints"},
    "Feature": {"bytes_list": "BytesList", "float_list": "FloatList", "int64_list": "Int64List"},
    "Features": {"feature": {str: "Feature"}},
    "FeatureList": {"feature": ["Feature"]},
    "FeatureLists": {"feature_list": {str: "FeatureList"}},
    "Example": {"features": "Features"},
    "SequenceExample": {"context": "Features", "feature_lists": "FeatureLists"},
}
KEYS = ["", "a", "ab", "b", "value", "글", "k" * 130]
ODD_KEYS = [b"a", b"\xff", "\ud800", np.str_("b"), 1, None]
SCALARS = {
    "bytes": [b"", b"a\0", b"x" * 127, b"y" * 9000, np.bytes_(b"z")],
    "floats": [0.0, -0.0, -1.0, 0.1, 1e39, 1e-46, np.nan, 2**60 + 2**36 + 1, np.float32(0.1)],
    "ints": [0, -1, 127, 128, 2**63 - 1, -(2**63), np.int8(-3), np.uint64(7)],
}
ODD_SCALARS = [True, np.True_, None, "a", bytearray(1), 2**63, 10**400, np.uint64(2**63), 1.0, 1j]
ODD_SCALARS += [np.float16(2), np.timedelta64(1, "s"), np.array(1), [1], b"1"]
DTYPES = {
    "bytes": ["S2"],
    "floats": ["f4", "f8", "f2", ">f4", "i8", "u1", "?"],
    "ints": ["i8", "i4", "u1", "u4", ">i2"],
}
ODD_DTYPES = ["?", "u8", "f8", "c8", "m8[s]", "S1"]


class World:
    """One set of classes, and the messages, fields and arguments that were made with it."""

    def __init__(self, classes, seed):
        self.classes, self.random = classes, random.Random(seed)
        self.held, self.arguments = [], []

    def pick(self, usual, odd=()):
        return self.random.choice(odd if odd and self.random.random() < 0.04 else usual)

    def several(self, make):
        return [make() for _ in range(self.pick([0, 1, 1, 2, 3]))]

    def kept(self, argument):
        self.arguments.append(argument)
        return argument

    def array(self, kind):
        dtype, length = np.dtype(self.pick(DTYPES[kind], ODD_DTYPES)), self.pick([0, 1, 6, 1200])
        data = self.random.randbytes(length * dtype.itemsize)
        array = np.frombuffer(data, "u1") > 127 if dtype.kind == "b" else np.frombuffer(data, dtype)
        array = self.kept(array.copy())
        usual = [array, array[::-2], array.view(tfrio.compat.Tensor)[:6], list(array[:6])]
        return self.pick(usual, [array[None], array.astype(object), np.ma.array(array[:6], mask=1)])

    def value(self, holds):
        """Return an argument for a field that `holds` this."""
        if self.random.random() < 0.02:
            return self.pick([None, 1, "a", b"a", {}, [], self.some(Message), self.some(Sequence)])
        if isinstance(holds, dict):
            entries = self.several(lambda: (self.pick(KEYS, ODD_KEYS), self.value(holds[str])))
            odd = [types.MappingProxyType, collections.UserDict, list]
            return self.pick([dict, collections.OrderedDict], odd)(self.kept(dict(entries)))
        if isinstance(holds, list):
            items = self.kept(self.several(lambda: self.value(holds[0])))
            return self.pick([items, items, tuple(items), iter(items)], [collections.deque(items)])
        if holds in SCALARS:
            if self.random.random() < 0.4:
                return self.array(holds)
            items = self.kept(self.several(lambda: self.pick(SCALARS[holds], ODD_SCALARS)))
            return self.pick([items, items, tuple(items)], [iter(items), range(3)])
        way = self.random.random()
        if way < 0.05:
            return self.keywords(holds)
        earlier = self.some(getattr(self.classes, holds))
        return earlier if way < 0.35 and earlier is not None else self.new(holds)

    def keywords(self, name):
        fields = list(FIELDS[name])
        count = self.pick([1], [0, 2]) if name == "Feature" else self.pick([len(fields)], [0, 1])
        chosen = self.random.sample(fields, count)
        return {self.pick([one], ["other"]): self.value(FIELDS[name][one]) for one in chosen}

    def new(self, name):
        self.held.append(getattr(self.classes, name)(**self.keywords(name)))
        return self.held[-1]

    def some(self, kind):
        return self.pick([one for one in self.held if isinstance(one, kind)] or [None])

    def change_an_argument(self):
        argument = self.pick(self.arguments or [[]])
        argument.fill(1) if isinstance(argument, np.ndarray) else argument.clear()

    def message_steps(self, message):
        name, kind = message.DESCRIPTOR.name, type(message)
        field = self.pick(list(FIELDS[name]))

        def serialized():
            data = self.new(name).SerializeToString()
            return self.pick([data, data + b"\x78\x01", bytearray(data)], [data + b"\x0a", "a"])

        return [
            *[lambda: getattr(message, field)] * 6,
            lambda: message.CopyFrom(self.value(name)),
            lambda: message.MergeFrom(self.value(name)),
            lambda: message.ParseFromString(serialized()),
            lambda: message.MergeFromString(serialized()),
            lambda: kind.FromString(serialized()),
            lambda: message.ClearField(field),
            lambda: message.Clear(),
            lambda: message.SetInParent(),
            lambda: message.DiscardUnknownFields(),
            lambda: message.HasField(field),
            lambda: message.WhichOneof("kind"),
            lambda: [(one.name, value) for one, value in message.ListFields()],
            lambda: (message.ByteSize(), message.IsInitialized(), bool(message)),
            lambda: (message == self.some(kind), message != self.some(Message), message == 1),
            lambda: setattr(message, self.pick([field, "other"]), self.value(FIELDS[name][field])),
            lambda: hash(message),
            lambda: sorted(str(message).splitlines()),
            lambda: self.pick([copy.copy, copy.deepcopy, self.through_pickle])(message),
            lambda: text_format.MessageToString(message),
            lambda: text_format.Merge(str(self.new(name)), message),
            lambda: json_format.MessageToJson(message, sort_keys=True),
            lambda: json_format.ParseDict(json_format.MessageToDict(self.new(name)), message),
        ]

    def through_pickle(self, message):
        if self.classes is PROTOBUFS:  # Pickle cannot find these by name.
            return copy.copy(message)
        return pickle.loads(pickle.dumps(message))

    def map_steps(self, entries):
        key = self.pick(KEYS, ODD_KEYS)
        name = entries.GetEntryClass()().value.DESCRIPTOR.name
        return [
            *[lambda: entries[key]] * 3,
            lambda: entries[key].CopyFrom(self.value(name)),
            lambda: entries.get_or_create(key),
            lambda: entries.get(key),
            lambda: entries.get(key, {1}) == {1},
            lambda: entries.pop(key),
            lambda: entries.__delitem__(key),
            lambda: entries.__setitem__(key, self.value(name)),
            lambda: entries.update({key: self.value(name)}),
            lambda: (key in entries, len(entries), sorted(entries), sorted(entries.keys())),
            lambda: (dict(entries.items()), sorted(map(describe, entries.values()))),
            lambda: entries == dict(entries),
            lambda: self.classes.Features(feature=entries),
            lambda: entries.MergeFrom(self.new(f"{name}s").ListFields()[0][1]),
            lambda: entries.clear(),
        ]

    def list_steps(self, items):
        holds = ["Feature"] if hasattr(items, "add") else self.pick(list(SCALARS))
        place = self.pick([0, 0, 1, -1])

        def item():
            return self.value("Feature") if hasattr(items, "add") else self.pick(SCALARS[holds])

        return [
            *[lambda: items[place]] * 2,
            lambda: items.add(**self.keywords("Feature")),
            lambda: items.append(item()),
            lambda: items.extend(self.value(holds)),
            lambda: items.insert(place, item()),
            lambda: items.MergeFrom(copy.deepcopy(items)),
            lambda: items.remove(items[place]),
            lambda: items.pop(),
            lambda: items.__delitem__(place),
            lambda: items.__setitem__(place, item()),
            lambda: items.reverse(),
            lambda: items.sort(key=str),
            lambda: (len(items), list(items), items[1:], list(reversed(items))),
            lambda: (items == list(items), item() in items),
            lambda: self.classes.FeatureList(feature=items),
            lambda: self.classes.FloatList(value=items),
        ]

    def step(self):
        """Take a step, and describe its outcome and all that is held."""
        steps = [lambda: self.new(self.pick(list(FIELDS)))] * 4 + [self.change_an_argument]
        subject = self.some(self.pick([Message, Message, Mapping, Sequence, type(None)]))
        if isinstance(subject, Message):
            steps = self.message_steps(subject)
        elif subject is not None:
            steps = (self.map_steps if isinstance(subject, Mapping) else self.list_steps)(subject)
        step = self.pick(steps)
        try:
            result = step()
        except Exception as error:
            outcome = type(error)
        else:
            outcome = describe(result)
            if isinstance(result, Message) or hasattr(result, "MergeFrom"):
                self.held.append(result)
            if isinstance(result, Message):
                assert type(result) is getattr(self.classes, result.DESCRIPTOR.name)
        while len(self.held) > 24:
            self.held.pop(self.random.randrange(len(self.held)))
        del self.arguments[:-8]
        return f"line {step.__code__.co_firstlineno}", outcome, describe(self.held)


PROTOBUFS = types.SimpleNamespace(
    **{name: message_factory.GetMessageClass(getattr(proto, name).DESCRIPTOR) for name in FIELDS}
)


def describe(value):
    """Return plain data. A message is only serialized, so that it may stay as it was built."""
    if isinstance(value, Message):
        name = value.DESCRIPTOR.name
        data = value.SerializeToString(deterministic=True)
        if api_implementation.Type() == "python":  # It sorts keys in another order.
            data = getattr(PROTOBUFS, name).FromString(data).SerializeToString(deterministic=True)
        return name, data
    if isinstance(value, Mapping):
        return {key: describe(value[key]) for key in value}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return list(map(describe, value))
    return bytes(value) if isinstance(value, bytes) else repr(value)


def compare(classes, seeds, steps=150):
    """Compare tfrio's messages with those of `classes`, and return how many steps succeeded."""
    successes = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for seed in seeds:
            ours, theirs = World(proto, seed), World(classes, seed)
            for number in range(steps):
                found, expected = ours.step(), theirs.step()
                assert found[:2] == expected[:2], f"{seed=} {number=}: {found[:2]} {expected[:2]}"
                assert found == expected, f"{seed=} {number=}: the messages differ after {found[0]}"
                successes += not isinstance(found[1], type)
    return successes
