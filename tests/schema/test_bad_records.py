import os
import pickle
import sys

import pytest

import tfrio
from support import frame, run_python, without_asan
from tfrio import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    ParseError,
    RaggedFeature,
    RawFeature,
    ShapedFeature,
    SparseFeature,
    VarLenFeature,
)
from wire import example, feature_lists, field, floats, ints, strings


def partitioned(kind):
    return RaggedFeature("int64", partitions=[getattr(RaggedFeature, kind)("p")])


def three(*partition):
    return example(a=ints(1, 2, 3), p=ints(*partition))


def raw(size):
    return example(a=strings(bytes(size)))


def shaped(*shape, values=(1, 2)):
    return example(a=ints(*values), a_shape=ints(*shape))


SPARSE = SparseFeature("p", "a", "int64", 5)
# A spec, a record that fits it, one that does not, and what the error says.
FAULTS = [
    (FixedLenFeature([3], "int64"), three(), example(a=ints(1, 2)), "3.*2"),
    (FixedLenFeature([3], "int64"), three(), example(a=floats(1, 2, 3)), "[Ii]nt64.*[Ff]loat"),
    (FixedLenSequenceFeature([2], "int64", True), b"", three(), "multiple of 2 values, found 3"),
    (RawFeature([2], "int16"), raw(4), raw(6), "4.*6|2.*3"),
    (RawFeature([2], "int16"), raw(4), example(a=strings(b"ab", b"cd")), "2"),
    (RawFeature([-1], "int16"), raw(4), raw(3), "3"),
    (RawFeature([-1], "int16"), raw(4), raw(6), "length 3 here, but 2"),
    (RawFeature([-1, 2], "int16"), raw(4), raw(6), "multiple of 2"),
    (ShapedFeature("int64"), shaped(2), shaped(3), "needs 3 values, found 2"),
    (ShapedFeature("int64"), shaped(2), shaped(-1), "negative"),
    (ShapedFeature("int64"), shaped(2), shaped(-1, -2), "negative"),
    (ShapedFeature("int64"), shaped(2), shaped(2**32, 2**32, values=()), "found 0"),
    (ShapedFeature("int64"), shaped(2), shaped(0, 2**62, 2**62, values=()), "no array"),
    (ShapedFeature("int64"), shaped(2), shaped(*[2**62] * 1000), "1000 axes"),
    (partitioned("RowLengths"), three(3), three(2), "covers 2 of 3"),
    (partitioned("RowLengths"), three(3), three(), "covers 0 of 3"),
    (partitioned("RowLengths"), three(3), three(2**63 - 1, 2**63 - 1, 5), "holds"),
    (partitioned("RowSplits"), three(0, 3), three(1, 3), "starts at 1"),
    (partitioned("RowSplits"), three(0, 3), three(0, 2, 1, 3), "ascending"),
    (partitioned("RowStarts"), b"", three(1), "covers 2 of 3"),
    (partitioned("RowStarts"), b"", three(0, 2, 1), "ascending"),
    (partitioned("RowLimits"), three(3), three(1, 4), "holds 4"),
    (partitioned("ValueRowIds"), b"", three(0, 0), "2 ids for 3"),
    (partitioned("ValueRowIds"), b"", three(-1, 0, 0), "holds -1"),
    (partitioned("ValueRowIds"), b"", three(0, 1, 0), "ascending"),
    (partitioned("ValueRowIds"), b"", three(0, 0, 2**40), "rows"),
    (partitioned("ValueRowIds"), b"", three(0, 0, 2**63 - 1), "rows"),
    (SPARSE, three(0, 1, 2), three(0, 1), "2 indices for 3"),
    (SPARSE, three(0, 1, 2), three(0, 1, 5), "index 5, but the size is 5"),
    (SPARSE, three(0, 1, 2), three(0, -1, 2), "index -1"),
]


@pytest.mark.parametrize(("spec", "good", "bad", "reason"), FAULTS, ids=range(len(FAULTS)))
def test_an_error_names_the_file_the_record_and_the_feature(tmp_path, spec, good, bad, reason):
    with pytest.raises(ParseError, match=r"^record 2: feature 'a': ") as caught:
        tfrio.parse_example([good, good, bad, good], {"a": spec})
    assert caught.match(f"'a'.*({reason})")

    first, second = tmp_path / "1", tmp_path / "2"
    first.write_bytes(frame(*[good] * 5))
    second.write_bytes(frame(good, bad, good))
    with pytest.raises(ParseError) as caught:
        list(tfrio.read_batches([first, second], {"a": spec}, 4))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.path, error.record, error.feature) == (str(second), 1, "a")


def test_a_fault_in_a_feature_list_names_the_record_and_its_step():
    good = feature_lists(a=[ints(1)] * 3, p=[ints(1)] * 3)
    bad = feature_lists(a=[ints(1), ints(2)], p=[ints(1), ints(0)])
    features = {"a": partitioned("RowLengths")}
    with pytest.raises(ParseError, match="record 2: feature 'a': step 1: .* covers 0 of 1"):
        tfrio.parse_sequence_example([good, b"", bad], None, features)
    with pytest.raises(ParseError, match="record 1: feature 'p': expected 1 steps.* found 0"):
        tfrio.parse_sequence_example([good, feature_lists(a=[ints(1)])], None, features)


def test_a_missing_key_lists_those_present():
    record = example(label=ints(1), sent_raw=strings(b""))
    with pytest.raises(ParseError, match="'data_raw'.*'sent_raw', 'label'"):
        tfrio.parse_single_example(record, {"data_raw": FixedLenFeature([], "string")})


def test_a_missing_shape_is_not_taken_for_a_scalar():
    with pytest.raises(ParseError, match="a_shape"):
        tfrio.parse_single_example(example(a=ints(1)), {"a": ShapedFeature("int64")})


def test_asking_in_the_wrong_part_of_a_sequence_example_says_so():
    record = example(label=ints(1)) + feature_lists(tokens=[ints(1)])
    for parse in (tfrio.parse_single_example, tfrio.parse_single_sequence_example):
        with pytest.raises(ParseError, match="feature list"):
            parse(record, {"tokens": FixedLenFeature([], "int64")})
    with pytest.raises(ParseError, match="context"):
        tfrio.parse_single_sequence_example(
            record, None, {"label": FixedLenSequenceFeature([], "int64")}
        )


def test_unknown_groups_are_skipped_up_to_a_depth():
    def nested(depth):
        return example(a=ints(1)) + b"\x7b" * depth + b"\x7c" * depth

    assert tfrio.decode_example(nested(30))["a"].tolist() == [1]
    for record in (nested(1_000_000), b"\x7b", b"\x7c", b"\x7b\x74"):
        with pytest.raises(ParseError):
            tfrio.decode_example(record)
        with pytest.raises(ParseError):
            tfrio.parse_example([record], {"a": VarLenFeature("int64")})


def test_a_record_cut_anywhere_is_an_error():
    record = example(a=ints(1, 300), b=floats(1), c=strings(b"xyz"))
    for size in range(1, len(record)):
        with pytest.raises(ParseError):
            tfrio.parse_example([record[:size]], {"a": VarLenFeature("int64")})


def test_a_key_that_is_not_utf8_is_kept_as_it_is():
    record = field(1, field(1, field(1, b"\xff") + field(2, ints(1))))
    (key,) = tfrio.decode_example(record)
    assert key.encode(errors="surrogateescape") == b"\xff"


@without_asan
def test_memory_does_not_follow_a_claimed_shape():
    source = """
        import resource
        import pytest
        from tfrio import *
        from wire import example, feature_lists, ints, strings

        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        huge = 2**33
        by_ids = RaggedFeature("int64", partitions=[RaggedFeature.ValueRowIds("p")])
        claims = [
            (FixedLenFeature([huge], "int64"), example(a=ints(1))),
            (FixedLenFeature([huge], "string"), example(a=strings(b"x"))),
            (RawFeature([huge], "uint8"), example(a=strings(b"x"))),
            (ShapedFeature("int64"), example(a=ints(1), a_shape=ints(huge))),
            (by_ids, example(a=ints(1), p=ints(huge))),
        ]
        for spec, record in claims:
            for serialized in (record, [record] * 100):
                pytest.raises(ParseError, parse_example, serialized, {"a": spec})
        adding_up = [example(a=ints(1), p=ints(2**23))] * 100
        pytest.raises(ParseError, parse_example, adding_up, {"a": by_ids})
        steps = {"a": FixedLenSequenceFeature([huge], "int64")}
        pytest.raises(ParseError, parse_sequence_example, [feature_lists(a=[ints(1)])], None, steps)

        vast = {"a": SparseFeature("p", "a", "int64", 2**62)}
        print(parse_example([example(a=ints(1), p=ints(huge))], vast)["a"].indices.tolist())
    """
    env = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    assert run_python(source, env=env).strip() == str([[0, 2**33]])
