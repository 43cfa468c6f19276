"""Text files: CSV with any separator, and JSON."""

import codecs
import csv
import io
import re
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import duckdb
import pyarrow as pa

from robustframe.errors import RobustFrameError
from robustframe.files.expressions import literal
from robustframe.files.header import SEARCHED_ROWS, Header, likeliest_header, locate, one_row, refuse_headless
from robustframe.files.sheet import Sheet, note_header

# Where they tie, as in a file of one column, the first wins: a comma there is part of a number.
_SEPARATORS = ";\t|,"
_DECLARED_SEPARATOR = re.compile(rb'"?sep=([ -~])', re.IGNORECASE)
_TELLING_BYTES, _TELLING_LINES = 20_000, 2_000
_WORD = re.compile(rb"[@-~\x80-\xff]+")
# A sign such as £ or ³ fits no language, and chardet's confidence in any encoding then stays below this.
_LEAST_CONFIDENCE = 0.003
# Excel's plain CSV in the Americas and western Europe.
_USUAL_ENCODING = "Windows-1252"
# No encoding has so many in a row. A crash or an unfinished download leaves them in a file.
_HOLE = bytes(8)
# The longest cell, and the size of the blocks that pyarrow parses in parallel.
_BLOCK = 4 << 20
_JSON_KINDS = ("BIGINT", "DOUBLE", "BOOLEAN")


def to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The text as UTF-8, and the name of its encoding where that was another."""
    if (hole := data.find(_HOLE)) >= 0:
        line = data.count(b"\n", 0, hole) + 1
        raise RobustFrameError(f"From line {line} on it holds NUL bytes. It is damaged, or it is not text.")
    if encoding is None:
        import chardet

        guess = chardet.detect(_telling(data), encoding_era=chardet.EncodingEra.MODERN_WEB)
        encoding = guess["encoding"] if guess["confidence"] >= _LEAST_CONFIDENCE else _USUAL_ENCODING
    if encoding is None:
        raise RobustFrameError("This is not text, Parquet or a workbook. If it is text, give --encoding.")
    if encoding == "ascii" and data.isascii():
        return data, None  # spares two copies of a large file
    try:
        text = data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise RobustFrameError(f"Line {line} is not valid {encoding}. Give the right --encoding.") from None
    return text, None if text == data.removeprefix(codecs.BOM_UTF8) else encoding


def _telling(data: bytes) -> bytes:
    """The words that show the encoding: a table's few accents may stand far down, among much plain ASCII."""
    if data.isascii() or b"\0" in data:  # UTF-16 cannot be cut into lines as bytes
        return data[:_TELLING_BYTES]
    lines = b"".join(islice((line for line in io.BytesIO(data) if not line.isascii()), _TELLING_LINES))
    return b" ".join(word for word in dict.fromkeys(_WORD.findall(lines)) if not word.isascii())


def read_delimited(data: bytes, wanted: Sequence[str]) -> Sheet:
    """Every cell below the header, as text."""
    csv.field_size_limit(max(csv.field_size_limit(), _BLOCK))
    declared = _DECLARED_SEPARATOR.match(data)
    tops = {mark: _top(data, mark) for mark in (declared[1].decode() if declared else _SEPARATORS)}
    headers = {mark: likeliest_header([row for _, row in top], wanted) for mark, top in tops.items()}
    separator = max(headers, key=lambda mark: _rank(headers[mark], tops[mark], wanted))
    header, top = headers[separator], tops[separator]
    refuse_headless(header, wanted)
    names = header.names(wanted)
    line = top[header.row][0]
    start = sum(len(text.encode()) for text in islice(_lines(data), line))

    table, notes = _parse_if_regular(data, start, separator, len(names)), note_header(line)
    if table is None:
        widths = [len(row) for _, row in top[header.row + 1 :] if any(row[1:])] or [len(names)]
        records = _records(data[start:], separator, line)
        y_at = locate(wanted[0], names) if wanted else 1
        rows = _even_rows(records, header, statistics.mode(widths), y_at, notes)
        evened = io.StringIO()
        csv.writer(evened).writerows(rows)
        table = _parse(evened.getvalue().encode(), 0, ",", len(names))
    return Sheet(table.rename_columns(names), header.cells, point_is_usual=separator == ",", notes=notes)


def _rank(header: Header, top: list[tuple[int, list[str]]], wanted: Sequence[str]) -> tuple[int, ...]:
    """How well a separator does: it finds the wanted names, or else cuts the rows to the header's width."""
    found, words, earliness = header.rank(wanted)
    even = sum(len(row) == len(header.cells) for _, row in top[header.row :])
    if wanted:
        return found, words, earliness, even
    return words > 0 and len(header.cells) > 1 and 2 * even > len(top) - header.row, words, earliness, even


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _top(data: bytes, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows, each with the line on which it ends."""
    reader = csv.reader(islice(_lines(data), 2 * SEARCHED_ROWS), delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, row) for row in islice(reader, SEARCHED_ROWS)]


def _parse(data: bytes, start: int, separator: str, width: int) -> pa.Table:
    """The rows from the byte `start` on. A slice of bytes would be a copy of the file."""
    from pyarrow import csv as arrow_csv

    names = [str(at) for at in range(width)]
    return arrow_csv.read_csv(
        pa.BufferReader(memoryview(data)[start:] or b"\n"),
        arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=data.find(b'"', start) >= 0),
        arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _parse_if_regular(data: bytes, start: int, separator: str, width: int) -> pa.Table | None:
    """The quick way, for a file whose every line is one full row."""
    with suppress(pa.ArrowInvalid):
        table = _parse(data, start, separator, width)
        if data.find(b'"', start) < 0:
            return table
        body = data[start:]
        # pyarrow lets a stray quote swallow the lines below it, and sees no quote behind a space.
        if table.num_rows == body.strip().count(b"\n") + 1 and f'{separator} "'.encode() not in body:
            return table
    return None


def _records(body: bytes, separator: str, lines_above: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    reader = csv.reader(_lines(body), delimiter=separator, skipinitialspace=True, strict=True)
    line = lines_above + 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = lines_above + reader.line_num + 1
    except csv.Error as error:
        raise RobustFrameError(
            f'Line {line} has a quote (") that does not enclose a whole cell ({error}). Remove or double it.'
        ) from None


def _even_rows(
    records: Iterator[tuple[int, list[str]]], header: Header, usual: int, y_at: int, notes: list[str]
) -> Iterator[list[str]]:
    """The rows at the header's width, unless a cell may have slipped into another's column."""
    width = len(header.cells)
    named = max((at for at, cell in enumerate(header.cells, 1) if cell), default=0)
    short = []
    for line, row in records:
        if len(row) not in (width, usual) or len(row) < named or any(row[width:]):
            # A remark, or a row that stops before y, cannot pass for a sound row.
            if len(row) > max(y_at, 1) and any(row[1:]):
                raise RobustFrameError(
                    f"Line {line} has {len(row)} cells, but the header has {width}. "
                    "Quote cells that hold the separator, and give every row all of its cells."
                )
            if any(row[1:]):
                short.append(line)
        yield (row + [""] * width)[:width]
    if short:
        notes.append(
            f"Lines that end before {header.cells[y_at]!r}: {len(short):,}, such as line {short[0]}."
        )


def read_json(data: bytes, wanted: Sequence[str]) -> Sheet:
    """An array of objects, or one object a line.

    Strings stay text, where DuckDB would guess at the order of day and month.
    """
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as con:
        path = Path(folder, "rows.jsonl")
        path.write_bytes(data)
        form = "array" if re.match(rb"\s*\[", data) else "newline_delimited"
        source = f"FROM read_json({literal(str(path))}, format='{form}', records=true"
        try:
            guess = con.sql(f"{source}, sample_size=-1, map_inference_threshold=-1)")
            kinds = ", ".join(
                f"{literal(name)}: '{kind if str(kind) in _JSON_KINDS else 'VARCHAR'}'"
                for name, kind in zip(guess.columns, guess.types, strict=True)
            )
            table = con.sql(f"{source}, columns={{{kinds}}})").to_arrow_table()
        except duckdb.Error as error:
            cause = str(error).splitlines()[0].replace(f' in file "{path}"', "")
            raise RobustFrameError(
                f"JSON must be an array of objects, or one object on each line. {cause}"
            ) from None
    header = one_row(table.column_names)
    table = table.rename_columns(header.names(wanted))
    texts = [field.name for field in table.schema if field.type == pa.string()]
    return Sheet(table, header.cells, point_is_usual=True, texts=texts)
