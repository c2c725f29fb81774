"""Tables as people save them give the same records as a clean one."""

import bz2
import csv
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from converting import assert_refused, column, convert, read_text_in_blocks_of, typed
from support import require

require("pyarrow")

CSV = 'id,name,price,note\n1,Zoë,1234.5,"good, really"\n2,Bob,0.25,\n3,José,-17.75,"say ""hi"""\n'
TSV = "".join("\t".join(row) + "\n" for row in csv.reader(CSV.splitlines()))
JSONL = (
    '{"id": 1, "name": "Zoë", "price": 1234.5, "note": "good, really"}\n'
    '{"id": 2, "name": "Bob", "price": 0.25}\n'
    '{"id": 3, "name": "José", "price": -17.75, "note": "say \\"hi\\""}\n'
)
RECORDS = [
    {"id": [1], "name": ["Zoë".encode()], "price": [1234.5], "note": [b"good, really"]},
    {"id": [2], "name": [b"Bob"], "price": [0.25]},
    {"id": [3], "name": ["José".encode()], "price": [-17.75], "note": [b'say "hi"']},
]


def rewritten(delimiter=",", decimal=".", **dialect):
    rows = [[cell.replace(".", decimal) for cell in row] for row in csv.reader(CSV.splitlines())]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **dialect).writerows(rows)
    return text.getvalue()


TEXT_FORMS = {
    "clean": lambda text: text,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "doubled cr": lambda text: text.replace("\n", "\r\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2),
    "no final line end": lambda text: text.rstrip("\n"),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n"),
    "rows of spaces": lambda text: text.replace("\n", "\n  \n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}
DELIMITED_FORMS = {
    "semicolons": rewritten(";"),
    "semicolons and decimal commas": rewritten(";", ","),
    "tabs": rewritten("\t"),
    "bars": rewritten("|"),
    "every cell quoted": rewritten(quoting=csv.QUOTE_ALL),
    "sep line": "sep=;\n" + rewritten(";"),
    "space after each comma": CSV.replace(",", ", ").replace(",  ", ", "),
    "spaces around names and numbers": CSV.replace("id,", " id ,").replace("0.25", " 0.25 "),
    "rows of bare commas": CSV + ",,,\n,,,\n,\n",
    "comma after each row": CSV.replace("\n", ",\n"),
    "comma after each row but the header": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "the header again, as in joined files": CSV.replace("3,J", "\ufeffid,name,price,note\n3,J"),
    "exponents": CSV.replace("1234.5", "1.2345E+03"),
}
TITLES = [
    "Sales\n",
    "Sales\n\n",
    "Sales,,,\n,,,\n",
    "Sales, 2024\n\n",
    '"Sales\nby name"\n',
    "# Exported: 2015-02-03, noon\n# Source: shop\n",
    "Exported,2015-02-03,,\nSource,shop,,\n,,,\n",
]


@pytest.fixture(params=[2**20, 16], ids=["one block", "many blocks"], autouse=True)
def block_size(request, monkeypatch):
    read_text_in_blocks_of(request.param, monkeypatch)


@pytest.mark.slow
@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", CSV), ("t.tsv", TSV), ("t.jsonl", JSONL)],
    ids=["csv", "tsv", "jsonl"],
)
def test_forms_of_text(tmp_path, form, name, text):
    result = convert(tmp_path, TEXT_FORMS[form](text), name=name)
    assert result.err == ""
    assert typed(result.records) == typed(RECORDS)


@pytest.mark.parametrize("form", DELIMITED_FORMS)
def test_forms_of_delimited_table(tmp_path, form):
    result = convert(tmp_path, DELIMITED_FORMS[form])
    assert result.err == ""
    assert typed(result.records) == typed(RECORDS)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", TSV),
        ("T.CSV", CSV),
        ("T.Tsv", TSV),
        ("T.JSONL", JSONL),
        ("t", JSONL),
        ("t [1].dat", CSV),
    ],
)
def test_names(tmp_path, name, text):
    assert convert(tmp_path, text, name=name).records == RECORDS


@pytest.mark.parametrize("title", TITLES)
def test_a_title_is_skipped(tmp_path, title):
    result = convert(tmp_path, title + CSV)
    assert result.records == RECORDS
    assert result.err == ""


@pytest.mark.parametrize("top", ["name\n", "name,\n", "name\n\n", "#name\n"])
def test_a_header_is_not_taken_for_a_title(tmp_path, top):
    text = top + "Smith, John\nDoe, Jane\nRoe, Richard\n"
    assert_refused(convert(tmp_path, text), "may be a title or the header", "--header-line 1")
    assert len(convert(tmp_path, text, "--header-line", 1, "--delimiter", "tab").records) == 3


def test_a_title_is_not_taken_for_the_header_of_one_column(tmp_path):
    text = "People\n\nname\nAnn\nBob\n"
    assert_refused(convert(tmp_path, text), "--header-line 3")
    assert column(convert(tmp_path, text, "--header-line", 3), "name") == [b"Ann", b"Bob"]


def test_a_title_above_decimal_commas(tmp_path):
    assert convert(tmp_path, "Sales, 2024\n\n" + rewritten(";", ",")).records == RECORDS


def test_a_header_of_two_rows_needs_a_choice(tmp_path):
    text = "Who,,What,\n" + CSV
    assert_refused(convert(tmp_path, text), "--header-line 2")
    assert convert(tmp_path, text, "--header-line", 2).records == RECORDS


def test_a_missing_header_needs_names(tmp_path):
    text = CSV.partition("\n")[2]
    assert_refused(convert(tmp_path, text), "line 1 looks like data", "--names")
    assert convert(tmp_path, text, "--names", "id,name,price,note").records == RECORDS


def test_repeated_names(tmp_path):
    assert_refused(convert(tmp_path, "a,a\n1,2\n"), "2 columns are named 'a'")
    result = convert(tmp_path, "a,a\n1,2\n", "--header-line", 1, "--names", "a,b")
    assert result.records == [{"a": [1], "b": [2]}]


def test_an_unnamed_index(tmp_path):
    assert convert(tmp_path, ",a\n0,x\n").records == [{"column_1": [0], "a": [b"x"]}]


def test_one_column(tmp_path):
    assert column(convert(tmp_path, "text\na;b\nc\nd|e\nf\n"), "text") == [
        b"a;b",
        b"c",
        b"d|e",
        b"f",
    ]
    assert column(convert(tmp_path, "text\na, b\nc, d\n", name="t.tsv"), "text") == [
        b"a, b",
        b"c, d",
    ]


def test_another_encoding_must_be_named(tmp_path):
    assert_refused(convert(tmp_path, CSV.encode("cp1252")), "line 2", "--encoding")
    assert convert(tmp_path, CSV.encode("cp1252"), "--encoding", "cp1252").records == RECORDS


@pytest.mark.parametrize("row", ["4,Ann", "4,Ann,1.5,a,b"])
def test_a_ragged_row_is_named(tmp_path, row):
    assert_refused(
        convert(tmp_path, CSV + row + "\n5,Eve,1.5,x\n"), "line 5: expected 4 cells", row
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"PK\x03\x04....", "zip archive"),
        (gzip.compress(CSV.encode())[:-12], "cannot decompress"),
        *(
            (module.compress(CSV.encode())[:20] + b"\xff" * 200, "cannot decompress")
            for module in (gzip, bz2, lzma)
        ),
    ],
)
def test_what_is_no_table(tmp_path, content, words):
    assert_refused(convert(tmp_path, content), "table.csv", words)


@pytest.mark.parametrize("line", [100, 2**64])
def test_a_header_line_beyond_the_end(tmp_path, line):
    assert_refused(convert(tmp_path, CSV, "--header-line", str(line)), f"empty from line {line} on")


def test_a_header_alone_gives_no_records(tmp_path):
    assert convert(tmp_path, "a,b\n").records == []


@pytest.mark.parametrize("delimiter", ",;\t")
def test_line_breaks_inside_quotes(tmp_path, delimiter):
    text = 'id|text|n\n1|"one\r\n\r\ntwo ""2""\nthree"|5\n2|x|6\n'.replace("|", delimiter)
    assert column(convert(tmp_path, text), "text") == [b'one\r\n\r\ntwo "2"\nthree', b"x"]


@pytest.mark.parametrize(
    "reviews",
    [
        ['"Great phone', "fine", "bad"],
        ['"Best" ever', '"Amazing"', "bad"],
        ['"Great', "fine", 'a 5" screen', 'or 6"'],
        ["fine"] * 300 + ['"never closed', "last"],
    ],
)
def test_stray_quotes_in_a_tsv_lose_no_row(tmp_path, reviews):
    text = "review\tstars\n" + "".join(f"{review}\t5\n" for review in reviews)
    assert column(convert(tmp_path, text, name="t.tsv"), "review") == [r.encode() for r in reviews]


def test_quotes_that_could_go_either_way_need_a_choice(tmp_path):
    text = 'stars\treview\n5\t"Great\n4\tfine\n3\tonly 5"\n'
    assert_refused(convert(tmp_path, text, name="t.tsv"), "--quoting double", "--quoting none")
    assert column(convert(tmp_path, text, "--quoting", "none"), "stars") == [5, 4, 3]
    assert column(convert(tmp_path, text, "--quoting", "double"), "stars") == [5]


def test_an_unclosed_quote_in_a_csv_is_named(tmp_path):
    text = 'n,text\n1,5" disk\n2,"Great\n3,fine\n'
    assert_refused(convert(tmp_path, text), "line 3", "--quoting none")
    assert column(convert(tmp_path, text, "--quoting", "none"), "n") == [1, 2, 3]


@pytest.mark.slow
@given(
    texts=st.lists(st.text('ab",;\t\r\n é', max_size=8).map("x".__add__), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes(tmp_path, texts, delimiter):
    text = io.StringIO()
    rows = [("a", "text", "b"), *((1, cell, 2) for cell in texts)]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    assert column(convert(tmp_path, text.getvalue()), "text") == [cell.encode() for cell in texts]
