"""Tables as data frames, spreadsheets and people write them, and the ones that could be misread."""

import csv
import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from harness import INGOT, Case, compile_case, execute, ingot, load_npz, refused

FLOAT, STRING, INT64 = TensorProto.FLOAT, TensorProto.STRING, TensorProto.INT64
NAN = float("nan")


def compile_echo(prefix, inputs):
    """A model that gives each input back, as NAME.out."""
    nodes = [helper.make_node("Identity", [name], [f"{name}.out"]) for name in inputs]
    sources, results = (
        [helper.make_tensor_value_info(name + suffix, *kind) for name, kind in inputs.items()]
        for suffix in ("", ".out")
    )
    graph = helper.make_graph(nodes, "echo", sources, results)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return compile_case(Case(model, {}), prefix=str(prefix)).prefix


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    column = ["n", 1]
    models = {
        "named": {"city": (STRING, column), "area__m²_": (FLOAT, column), "_2nd": (INT64, ["n"])},
        "matrix": {"X": (FLOAT, ["n", 3])},
        "free": {"X": (FLOAT, ["n", "m"])},
        "column": {"x": (FLOAT, ["n"])},
        "mixed": {"small": (TensorProto.UINT8, ["n"]), "image": (TensorProto.DOUBLE, ["m", 2, 2])},
    }
    return {name: compile_echo(folder / name, inputs) for name, inputs in models.items()}


def save(content, path="t.csv"):
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())


def read(pair, content, flags=""):
    save(content)
    ingot(f"run {pair} -i t.csv -o out.npz {flags}")
    return list(load_npz("out.npz").values())


def rows_of(path, **dialect):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **dialect))


CLEAN = 'city,Area (m²),2nd\nKöln,1234.5,7\n"a,;""b""\nc",,-9007199254740993\nNA,0.125,1\n'
GERMAN = 'city;Area (m²);2nd\nKöln;1.234,5;7\n"a,;""b""\nc";;-9007199254740993\nNA;0,125;1\n'
SPELLINGS = {
    "clean": CLEAN,
    "no last line end": CLEAN[:-1],
    "blank lines": "\n" + CLEAN.replace("\nNA", "\n \nNA") + "\n\n",
    "crlf": CLEAN.replace("\n", "\r\n").replace("\r\nc", "\nc"),
    "cr": CLEAN.replace("\n", "\r").replace("\rc", "\nc"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "semicolons": GERMAN,
    "sep line": ("sep=;\r\n" + GERMAN).encode("utf-8-sig"),
    "tabs": GERMAN.replace(";", "\t").replace(",\t", ",;"),
    "input names": CLEAN.replace("Area (m²),2nd", "area__m²_,_2nd"),
    "padded": (
        'city, Area (m²), 2nd\nKöln , "1,234.5", +7\n "a,;""b""\nc", n/a, -9007199254740993\nNA, .125, 1.0'
    ),
    "index, extra and reordered": (
        ',2nd,"note, 1;2",CITY,Area (m²),\n0,7,5" disk,Köln,1.2345e3,\n'
        '1,-9007199254740993,,"a,;""b""\nc",#N/A,\n2,TRUE,"1,234",NA,"0.125",\n'
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_columns_go_to_inputs_by_name(pairs, spelling):
    city, area, second = read(pairs["named"], SPELLINGS[spelling])
    assert city.tolist() == [["Köln"], ['a,;"b"\nc'], ["NA"]]
    np.testing.assert_array_equal(area, [[1234.5], [NAN], [0.125]])
    assert second.tolist() == [7, -9007199254740993, 1]


def test_a_string_keeps_its_spaces(pairs):
    assert read(pairs["named"], "city,Area (m²),2nd\n Köln , 1 , 2 \n,,\n")[0].tolist() == [[" Köln "]]
    warnings = ingot(f"run {pairs['named']} -i t.csv").stderr
    assert 'line 2, column 1 ("city"): the spaces around " Köln " are part of it' in warnings
    assert "all empty from line 3 on" in warnings


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("a,b,c\n1,2,3\n4,5,6\n", "", [[1, 2, 3], [4, 5, 6]]),
        ("a,b,c\n,,\n4,5,6\n,,\n,,\n", "", [[NAN] * 3, [4, 5, 6]]),
        ("a,b,c\n", "", np.zeros((0, 3))),
        (",0,1,2\n0,1,2,3\n", "", [[1, 2, 3]]),
        ("Unnamed: 0,X,b,c,\n9,1,2,3,\n", "", [[1, 2, 3]]),
        ("Größe;b;c\n1;2;3\n".encode("cp1252"), "", [[1, 2, 3]]),
        ("id,c,b b,a\nx,3,2,1\n", "--columns a,b_b,c", [[1, 2, 3]]),
        ("a|b|c\nNULL|?|-inf\n", "", [[NAN, NAN, -np.inf]]),
        ("a, kg;b, m;c\n1,5;2,5;\u22123\n", "", [[1.5, 2.5, -3]]),
        ("a,b,c\n1.234,2,3\n", "", [[1.234, 2, 3]]),
        ("a;b;c\n1.234;0.125;1'000\n", "", [[1.234, 0.125, 1000]]),
        ("a;b;c\n1,234;2,5;1\u00a0000\n", "", [[1.234, 2.5, 1000]]),
        ("a;b;c\n1,234;1.234;1,000,000\n", "", [[1234, 1.234, 1e6]]),
        ("a;b;c\n1,234;1.234;3\n", "--decimal point", [[1234, 1.234, 3]]),
        ("a;b;c\n1,234;1.234;3\n", "--decimal comma", [[1.234, 1234, 3]]),
    ],
)
def test_columns_go_to_one_matrix_in_order(pairs, content, flags, expected):
    np.testing.assert_array_equal(read(pairs["matrix"], content, flags)[0], np.float32(expected), strict=True)


def test_a_matrix_of_any_width_tells_its_columns(pairs):
    save("id,a,b\n7,1,2\n")
    assert 'gets all 3 columns on line 1: "id", "a", "b"' in ingot(f"run {pairs['free']} -i t.csv").stderr
    assert not ingot(f"run {pairs['free']} -i t.csv --columns a,b").stderr


def test_a_blank_line_in_a_single_column_is_a_missing_value(pairs):
    save('price\r\n1,5\r\n\r\n""\r\n2\r\n\r\n')
    ingot(f"run {pairs['column']} -i t.csv -o o.npy")
    np.testing.assert_array_equal(np.load("o.npy"), [1.5, NAN, NAN, 2])


def test_a_matrix_takes_what_named_inputs_and_other_files_leave(pairs):
    small, image = read(pairs["mixed"], "a,b,small,c,d\n0.1,2,255,3,4\n")
    assert (small.tolist(), image.tolist()) == ([255], [[[0.1, 2], [3, 4]]])
    np.savez("image.npz", image=np.ones((2, 2, 2)))
    small, image = read(pairs["mixed"], "id,size\nx,5\n", "-i image.npz --columns small=size")
    assert (small.tolist(), image.shape) == ([5], (2, 2, 2))


NAMES = "city,Area (m²),2nd\n"


@pytest.mark.parametrize(
    ("model", "content", "message"),
    [
        (
            "matrix",
            'a,b,c\n1,2.5,3\n4,"1,234",6\n',
            r'line 3, column 2 \("b"\): "1,234" could be 1234 or 1.234',
        ),
        ("matrix", "a;b;c\n1;2;1.234\n", r"line 2, column 3 .* could be 1.234 or 1234.*\n.*--decimal"),
        ("matrix", "a;b;c\n1,5;2;3.5\n", r'column 3 .* decimal comma, like "1,5" on line 2, column 1'),
        ("matrix", "a,b,c\n1,5,2,3\n", "line 2 has 4 cells, but the header on line 1 has 3"),
        ("matrix", "a;b;c\n1;2;3\n\n4;5\n", "line 4 has 2 cells"),
        ("matrix", "a,b,c\n1,2,12%\n", 'line 2, column 3 .*"12%" is not a number'),
        ("matrix", "a,b,c\n1,2,1 23\n", "is not a number"),
        ("matrix", "a,b,c\n1,2,1e39\n", "does not fit float32"),
        ("matrix", "5.1,,1.4\n1,2,3\n", "line 1 holds numbers, where the header should be"),
        (
            "matrix",
            "id,a,b,c\n0,1,2,3\n",
            r'takes 3 columns, but is given 4 columns on line 1: "id".*\n.*--columns',
        ),
        ("matrix", "Report,,\na,b,c\n1,2,3\n", r'line 2, .*"a" is not a number\n.*no title above it'),
        ("matrix", "Report\na,b,c\n1,2,3\n", r'"Report"\n.*first line must be the header'),
        ("matrix", 'a,b,c\n1,"2,3\n4,5,6\n', "line 2, column 2: a quote is never closed"),
        ("matrix", 'a,b,c\n1,2,"3"4\n', "line 2, column 3: a quote is closed before the cell ends"),
        ("matrix", "a,b,c\n1,2,3\n".encode("utf-16-le"), "line 1 holds a zero byte"),
        ("matrix", "\n\n", "it is empty"),
        ("named", NAMES + '"two\nlines",1,2\nx,1,\n', r'line 4, column 3 \("2nd"\): the value is missing'),
        ("named", NAMES + "x,1,2.5\n", '"2.5" does not fit int64'),
        ("named", NAMES + "x,1,9007199254740993.0\n", "does not fit int64"),
        ("named", b"city,area__m\xc2\xb2_,2nd\nK\xf6ln,1,2\n", r"line 2, column 1 .* is not UTF-8"),
        ("named", "city,id,2nd\nx,1,2\n", 'no column for input "area__m²_"; the header has 3 columns'),
        ("named", "city,city,area__m²_,2nd\nx,y,1,2\n", r"columns 1 .* and 2 .* could both be meant"),
        ("mixed", "small,a,b,c,d\n256,1,2,3,4\n", '"256" does not fit uint8'),
    ],
)
def test_what_could_be_misread_is_refused(pairs, model, content, message):
    save(content)
    refused(f"run {pairs[model]} -i t.csv", "cannot read t.csv", message)


def test_a_huge_table_is_refused_unread(pairs):
    save("a,b,c\n")
    os.truncate("t.csv", 2**29)
    refused(f"run {pairs['matrix']} -i t.csv", "a table must be under 512 MiB")
    Path("t.csv").unlink()


def test_other_commands_names_and_pipes(pairs):
    save("a\tb\tc\n1\t2\t3\n".encode("utf-16"), "T.TXT")
    np.save("expected.npy", np.float32([[1, 2, 3]]))
    ingot(f"verify {pairs['matrix']} -i T.TXT --expected expected.npy")
    ingot(f"bench {pairs['matrix']} -i T.TXT --repeat 1")
    assert (
        "4 5 6" in execute(INGOT, "run", pairs["matrix"], "-i", "/dev/stdin", input="a,b,c\n4,5,6\n").stdout
    )
    refused(f"verify {pairs['matrix']} -i T.TXT --expected T.TXT", "only --inputs takes a table")
    save(b"PK\3\4", "t.xlsx")
    refused(f"run {pairs['matrix']} -i t.xlsx", "it is a workbook")
    refused(f"run {pairs['matrix']} -i expected.npy --columns c,b,a", "are for a table")
    refused(f"run {pairs['matrix']} -i T.TXT --columns a,b,z", 'no column "z", which --columns names')


@pytest.mark.parametrize(("path", "separator"), [("out.csv", ","), ("out.tsv", "\t")])
def test_written_floats_read_back_the_same(pairs, path, separator):
    x = np.random.default_rng(0).integers(0, 2**32, (1000, 3), np.uint32).view(np.float32)
    x[:2] = [[-0.0, np.inf, -np.inf], [0.1, 1e-45, NAN]]
    x[2] = np.uint32([0x15AE43FD, 0x15AE43FE, 0x7F7FFFFF]).view(np.float32)
    x[np.isnan(x)] = NAN
    np.save("x.npy", x)
    ingot(f"run {pairs['matrix']} -i x.npy -o {path}")
    header, *rows = rows_of(path, delimiter=separator)
    assert (header, rows[1]) == (["X.out_0", "X.out_1", "X.out_2"], ["0.1", "1e-45", "nan"])
    assert np.float64(rows).astype(np.float32).tobytes() == x.tobytes()
    assert read(pairs["matrix"], Path(path).read_bytes())[0].tobytes() == x.tobytes()


def test_written_text_is_never_a_formula(pairs):
    formulas = ["=1+1", "+1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1", "-inf", '=HYPERLINK("a","b")']
    texts = ["-1", "a=b", "'tis", "", " a ", 'a,"b"\nc', "Köln"]
    city = np.array(formulas + texts)[:, None]
    np.savez("in.npz", city=city, **{"area__m²_": -np.ones(city.shape), "_2nd": np.full(len(city), -5)})
    ingot(f"run {pairs['named']} -i in.npz -o out.csv")
    assert rows_of("out.csv")[1:] == [
        [text, "-1", "-5"] for text in [f"'{text}" for text in formulas] + texts
    ]


def test_a_zip_maps_columns_are_named_by_its_keys():
    def compile_maps(*labels):
        nodes = "".join(f"p{i} = ai.onnx.ml.ZipMap<{keys}>(x) " for i, keys in enumerate(labels))
        outputs = ", ".join(f"p{i}" for i in range(len(labels)))
        opsets = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 1]>'
        compile_case(
            Case(onnx.parser.parse_model(f"{opsets} g (float[n, 2] x) => ({outputs}) {{ {nodes} }}"), {})
        )

    save("a,b\n0.25,0.75\n")
    words, numbers = 'classlabels_strings = ["=cmd", "a,b"]', "classlabels_int64s = [-1, 1]"
    compile_maps(words, numbers)
    ingot("run model -i t.csv -o out.csv")
    assert rows_of("out.csv") == [["'=cmd", "a,b", "-1", "1"], ["0.25", "0.75"] * 2]
    compile_maps(numbers, numbers)
    ingot("run model -i t.csv -o out.csv")
    assert rows_of("out.csv")[0] == ["p0_-1", "p0_1", "p1_-1", "p1_1"]


def test_no_file_is_lost(pairs):
    table = "small,a,b,c,d\n1,2,3,4,5\n"
    save(table)
    refused(f"run {pairs['mixed']} -i t.csv -o t.csv --force", "this command reads it")
    np.savez("in.npz", small=[1], image=np.ones((2, 2, 2)))
    refused(f"run {pairs['mixed']} -i in.npz -o t.csv", "cannot write t.csv.* differ in their rows")
    assert Path("t.csv").read_text() == table
    save(Path("in.npz").read_bytes(), "arrays.csv")
    refused(f"run {pairs['mixed']} -i t.csv -o arrays.csv", "is not a table")
