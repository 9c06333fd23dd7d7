import csv
import gzip
import io
import random

import pytest

from service.errors import ClearfitError
from service.schemas.tables import Roles
from service.tables import cells as splitting
from service.tables.audit import audit
from service.tables.select import select_training

NAMES = ["age", "mass (g)", "T °C", "dose, mg", "a;b", "lh_volume", "Größe", "x1", "pH", 'in"']
LABELS = ["north", "São Paulo", "a, b", "x;y", '5" core', "left|right", "wild type"]


def random_table(rng):
    n_rows, columns = rng.choice([3, 5, 12, 40, 300]), {}
    if rng.random() < 0.5:
        columns["subject"] = [f"{row:03d}" for row in range(n_rows)]
    for place, name in enumerate(rng.sample(NAMES, rng.randint(2, 7))):
        if place < 2 or rng.random() < 0.6:
            scale, digits = 10.0 ** rng.randint(-3, 5), rng.choice([0, 1, 2, 5, 17])
            values = [round(rng.gauss(0, scale), digits) for _ in range(n_rows)]
        else:
            values = rng.choices(rng.sample(LABELS, 2), k=n_rows)
        if place and rng.random() < 0.4:
            values[rng.randrange(n_rows)] = None
        columns[name] = values
    return columns


def random_file(rng, columns):
    delimiter = rng.choice(",;\t| ")
    decimal = rng.choice(".,")
    missing = rng.choice(["n/a", "#N/A", "NaN"] + [""] * (3 * (delimiter != " ")))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    pad = rng.choice(["", "", " "]) if delimiter != " " else ""
    extra = [""] * (rng.choice([0, 0, 2]) if delimiter != " " else 0)

    def spelled(value):
        if isinstance(value, float):
            return repr(value).replace(".", decimal)
        return missing if value is None else value

    text = io.StringIO()
    end = rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end)
    text.write(rng.choice(["", "", f"Study 12{end}{end}", f"# made by hand, twice{end}"]))
    writer.writerow([*columns, *extra])
    for row in zip(*columns.values(), strict=True):
        writer.writerow([pad + spelled(value) + pad for value in row] + extra)
        if rng.random() < 0.03:
            text.write(rng.choice(["", delimiter * (len(row) - 1)]) + end)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(content) if rng.random() < 0.1 else content


@pytest.mark.parametrize("block_bytes", [400, 1 << 20])
def test_a_random_table_in_a_random_dialect_reads_back(read, cells, monkeypatch, block_bytes):
    monkeypatch.setattr(splitting, "_BLOCK_BYTES", block_bytes)
    for seed in range(block_bytes, block_bytes + 200):
        rng = random.Random(seed)
        columns = random_table(rng)
        assert cells(read(random_file(rng, columns))) == columns, seed


def test_mutated_text_is_read_or_refused(read):
    pieces = [*'",;\t \n\r#-.e09=|\\\0é', "NA", "1e999", "1e308", "Total", "sep=", "\n\n", '""', ""]
    outcomes = set()
    for seed in range(600):
        rng = random.Random(seed)
        content = bytearray(random_file(rng, random_table(rng))[: rng.choice([30, 100, 600])])
        for _ in range(rng.randint(1, 8)):
            place = rng.randrange(len(content) + 1)
            content[place : place + rng.randrange(4)] = rng.choice(pieces).encode()
        try:
            table = read(bytes(content), header_row=rng.choice([None, None, None, 0, 1, 2]))
            audit(table)
            rows = select_training(table, Roles(target=table.names[-1])).rows
            assert rows.given == rows.used + sum(each.count for each in rows.dropped)
            outcomes.add(200)
        except ClearfitError as error:
            outcomes.add(error.status)
    assert outcomes == {200, 422}


@pytest.mark.parametrize("delimiter", ", ")
def test_quoted_breaks_keep_each_row_on_the_line_that_csv_finds(read, monkeypatch, delimiter):
    monkeypatch.setattr(splitting, "_BLOCK_BYTES", 200)
    rng, text = random.Random(0), io.StringIO()
    labels = ["plain", "a, b, c, d", "one\ntwo, three, four, five\nsix", 'a "b" c']
    rows = [[rng.choice(labels), row + 0.5, rng.choice(labels)] for row in range(300)]
    csv.writer(text, delimiter=delimiter).writerows([["a", "x", "b"], *rows])
    table = read(text.getvalue(), delimiter=delimiter)
    reader = csv.reader(io.StringIO(text.getvalue()), delimiter=delimiter)
    assert table.lines.tolist() == [reader.line_num + 1 for _ in reader][:-1]
    assert table.text(2).cells().tolist() == [" ".join(row[2].split()) for row in rows]
