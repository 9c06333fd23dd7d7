import datetime
import gzip
import io
import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

from service.errors import ClearfitError
from service.tables import stored
from service.tables.audit import audit

EXPECTED = {
    "id": ["007", "08", "9"],
    "site": ["Zürich", None, "Zürich"],
    "dose": [0.3, None, -1e-7],
    "y": [1200, 3, 7],
}
FRAME = pd.DataFrame(EXPECTED)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def xlsx(merge=None, hide=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == hide else "visible"
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    return saved(book.save)


def xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for column, (name, values) in enumerate(EXPECTED.items()):
        for row, value in enumerate([name, *values]):
            sheet.write(row + 2, column + 1, value)
    return saved(book.save)


def npy(array):
    return saved(lambda file: np.save(file, array))


FILES = {
    "xlsx": lambda: saved(lambda file: FRAME.to_excel(file, index=False, engine="openpyxl")),
    "ods": lambda: saved(lambda file: FRAME.to_excel(file, index=False, engine="odf")),
    "xls": xls,
    "parquet": FRAME.to_parquet,
    "parquet categories": lambda: FRAME.astype({"site": "category"}).to_parquet(row_group_size=2),
    "json": lambda: json.dumps(EXPECTED).encode("utf-16"),
    "json gzip": lambda: gzip.compress(json.dumps({"data": EXPECTED}).encode()),
    "json fenced": lambda: f"```json\n{json.dumps(EXPECTED, indent=1)}\n```",
    "json records": lambda: FRAME.to_json(orient="records"),
    "json lines": lambda: FRAME.to_json(orient="records", lines=True),
    "json by column": FRAME.to_json,
    "json by row": lambda: FRAME.to_json(orient="index"),
    "json split": lambda: FRAME.to_json(orient="split"),
    "json table": lambda: FRAME.to_json(orient="table", index=False),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_table(read, cells, kind):
    table = read(FILES[kind]())
    assert cells(table) == EXPECTED
    assert table.read_as.format == kind.split()[0]


@pytest.mark.parametrize("kind", [*FILES, "npy", "csv"])
def test_damaged_bytes_are_read_or_refused(read, kind):
    others = {"npy": lambda: npy(np.eye(3)), "csv": lambda: FRAME.to_csv(quoting=2)}
    content = {**FILES, **others}[kind]()
    content = content.encode() if isinstance(content, str) else content
    random, statuses = np.random.default_rng(0), set()
    for _ in range(60):
        changed = bytearray(content)
        for place in random.integers(len(changed), size=random.integers(1, 4)):
            changed[place : place + random.integers(3)] = random.bytes(random.integers(3))
        try:
            audit(read(bytes(changed)))
        except ClearfitError as error:
            statuses.add(error.status)
    assert 422 in statuses
    assert statuses <= {413, 422}


def test_a_sheet_as_a_lab_keeps_it(read, cells):
    rows = [
        ["Plate 3"],
        [],
        [None, "group", "mass\n(g)", "day", "ok"],
        [None, "control", 1.234, datetime.date(2024, 1, 2), True],
        [None, None, "2,5", datetime.datetime(2024, 1, 3, 9, 30), False],
        [None, "treated", "#DIV/0!", None, True],
        [None, "Mean", 1.867],
    ]
    table = read(xlsx(data=rows, merge="B4:B5"))
    assert cells(table) == {
        "group": ["control", "control", "treated"],
        "mass (g)": [1.234, 2.5, None],
        "day": ["2024-01-02", "2024-01-03T09:30:00", None],
        "ok": ["true", "false", "true"],
    }
    assert (table.read_as.header_row, table.place(0)) == (3, "row 4")


def test_a_sheet_with_each_line_in_one_cell(read, cells):
    table = read(xlsx(data=[["a,b"], ["1.5,2"], ["2.5,3"]]))
    assert cells(table) == {"a": [1.5, 2.5], "b": [2, 3]}
    assert (table.read_as.format, table.read_as.delimiter) == ("xlsx", ",")


def test_numbers_kept_as_strings_are_ambiguous_in_any_format(read, refusal, cells):
    frame = pd.DataFrame({"a": ["1,234", "2,345"], "y": [1, 2]})
    for content in (frame.to_parquet(), frame.to_json(), xlsx(data=[["a", "y"], ["1,234", 1]])):
        assert "ambiguous_decimal" in refusal(read, content)
        assert cells(read(content, decimal=","))["a"][0] == 1.234


def test_the_sheet_is_the_first_with_a_table_unless_one_is_named(read, refusal):
    book = xlsx(
        about=[["Read me"]],
        codebook=[["name", "meaning"], ["a", "age"], ["y", "score"]],
        old=[["a", "y"], [0, 0]],
        first=[["a", "y"], [1, 2]],
        second=[["a", "y"], [3, 4]],
        hide="old",
    )
    table = read(book)
    assert (table.read_as.sheet, table.notices[0].code) == ("first", "other_sheets")
    assert read(book, sheet="Second ").numbers.tolist() == [[3, 4]]
    assert read(book, sheet=5).numbers.tolist() == [[3, 4]]
    assert "'second'" in refusal(read, book, sheet="third")


def test_packed_files_are_held_to_the_limits(read, refusal):
    book = xlsx(data=[["a", "y"], *[[1, 2]] * 50])
    assert "413 unpacked_too_large" in refusal(read, book, {"max_unpacked_bytes": 1000})
    for content in (book, FRAME.to_parquet(), npy(np.eye(3)), FRAME.to_json(orient="records")):
        assert "413 too_many_rows" in refusal(read, content, {"max_rows": 2})
    assert "413 too_large" in refusal(read, FRAME.to_json(), {"max_json_bytes": 10})
    far = openpyxl.Workbook()
    far.active["A1"] = far.active["XFD1048576"] = 1
    assert "413 too_many_cells" in refusal(read, saved(far.save))


def test_npy(read, cells):
    values = np.array([[1.5, 2], [np.nan, 4], [5, 7]])
    for array in (values, np.asfortranarray(values), values.astype(">f4")):
        assert cells(read(npy(array))) == {"column_1": [1.5, None, 5], "column_2": [2, 4, 7]}
    records = np.array([("a", 1, 2.5), ("a", 3, 4)], [("g", "U3"), ("n", "i2"), ("y", "f8")])
    assert cells(read(npy(records))) == {"g": ["a", "a"], "n": [1, 3], "y": [2.5, 4]}


def test_a_code_is_found_in_single_precision(read, cells):
    content = npy(np.array([1.5, -99.99, 2, 3], np.float32))
    assert audit(read(content))[0].code == "suspected_missing_code"
    assert cells(read(content, missing_values=[-99.99])) == {"column_1": [1.5, None, 2, 3]}


def test_long_integers_stay_exact_as_ids(read, cells):
    frame = pd.DataFrame({"id": [2**60, 2**60 + 1], "y": [1, 2]})
    for content in (frame.to_parquet(), frame.to_json(orient="records"), frame.to_csv(index=False)):
        assert cells(read(content))["id"] == [str(2**60), str(2**60 + 1)]


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("table.csv", "a\n1\n")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (npy(np.array([{}, 1], object)), "unsupported_format: The npy file holds pickled"),
        (npy(np.zeros((2, 2, 2))), "not_a_table: The array has the shape (2, 2, 2)"),
        (npy(np.eye(3))[:-8], "damaged_file"),
        (zipped(), "unsupported_format: The file is a zip archive"),
        (pd.DataFrame({"a": [[1], [2]]}).to_parquet(), "not_a_table: Column 'a'"),
        ('{"a": [1, NaN]}', "invalid_json: Row 2 of 'a' is NaN"),
        ('[{"a": 1e999}]', "invalid_json: Row 1 of 'a' is too large"),
        ('{"a": [1], "a": [2]}', "duplicate_column"),
        ('{"a": [1, 2], "b": [2]}', "ragged_columns: Column 'b'"),
        ('[{"a": {"b": 1}}]', "not_a_table: Column 'a'"),
        ('// exported\n[{"a": 1}]', "invalid_json: The JSON is not valid on line 1"),
        ("[" * 100_000, "not_a_table: The JSON is nested too deeply"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(read, refusal, content, expected):
    assert refusal(read, content).startswith(f"422 {expected}")


def test_a_stored_table_comes_back_whole(read, cells, tmp_path):
    table = read(
        "Title\nid,g,a\n01,x,1.5\n02,y,oops\n03,x,-9\n04,x,2\n", missing_values={"a": [-9]}
    )
    (tmp_path / "kept").write_bytes(b"".join(stored.parts(table)))
    loaded = stored.load(tmp_path / "kept")
    assert cells(loaded) == cells(table)
    assert (loaded.digest, loaded.read_as, loaded.settled) == (table.digest, table.read_as, {2})
    assert audit(loaded) == audit(table)
    assert "line 4" in audit(loaded)[1].message


def test_row_objects_may_order_and_omit_their_keys(read, cells):
    rng = np.random.default_rng(0)
    full = FRAME.astype(object).where(FRAME.notna(), None).to_dict("records")
    rows = full[:1] + [
        {name: row[name] for name in rng.permutation(list(row)).tolist() if row[name] is not None}
        for row in full[1:]
    ]
    assert cells(read(json.dumps(rows))) == EXPECTED


def test_parquet_of_many_columns_keeps_each_in_its_place(read, cells):
    rng = np.random.default_rng(0)
    columns = {
        f"c{place}": (rng.normal(size=5) if place % 7 else rng.permutation([*"aabbb"])).tolist()
        for place in range(500)
    }
    assert cells(read(pd.DataFrame(columns).to_parquet(row_group_size=2))) == columns
