"""Open a table in any of its formats, refusing one that is too large before it is read."""

import bz2
import csv
import gzip
import io
import lzma
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any, TextIO
from xml.etree.ElementTree import ParseError

from rftheory.core.errors import unknown_name
from rftheory.core.spelling import argument
from rftheory.data import delimited
from rftheory.data.delimited import Table

MOST_BYTES, MOST_WORKBOOK_BYTES = 2_000_000_000, 500_000_000
_NOT_TEXT = {
    ".xls": "an old Excel workbook", ".ods": "an OpenDocument workbook", ".orc": "an ORC file",
    ".xlsb": "a binary workbook", ".npy": "a single array", ".json": "JSON", ".jsonl": "JSON",
    **dict.fromkeys([".pkl", ".pickle", ".pt"], "a pickle"),
    **dict.fromkeys([".zip", ".7z", ".rar", ".tar", ".tgz", ".zst", ".lz4"], "an archive"),
    **dict.fromkeys([".h5", ".hdf5", ".nc", ".mat"], "a file of arrays"),
    **dict.fromkeys([".db", ".sqlite"], "a database"),
    **dict.fromkeys([".dta", ".sav", ".sas7bdat", ".rds", ".rda", ".rdata"], "not text"),
}  # fmt: skip
_WORKBOOKS = (".xlsx", ".xlsm")
_ARROW = {".parquet": "parquet", ".pq": "parquet", ".feather": "feather", ".arrow": "feather"}
_PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read(path: Path, encoding: str, sheet: str | None, **options: Any) -> Table:
    """`options` are those of `delimited.read`."""
    suffix = path.suffix.lower()
    inner = Path(path.stem).suffix.lower()
    if suffix in _PACKED and inner in (*_NOT_TEXT, *_WORKBOOKS, *_ARROW):
        raise ValueError(f"{path} is packed, and is not text; unpack it first")
    if suffix in _NOT_TEXT:
        raise ValueError(
            f"{path} is {_NOT_TEXT[suffix]}; save the table as .csv, .xlsx or .parquet"
        )
    if suffix in _WORKBOOKS:
        text = _sheet_as_text(path, sheet)
        options |= {"delimiter": ",", "decimal": options["decimal"] or "."}
        return delimited.read(str(path), lambda: io.StringIO(text), **options)
    if sheet is not None:
        raise ValueError(f"{argument('sheet')} applies only to an .xlsx workbook; leave it out")
    if suffix in _ARROW or path.is_dir():
        return _arrow(path, _ARROW.get(suffix, "parquet"))

    def opened() -> TextIO:
        return _PACKED.get(suffix, open)(path, "rt", encoding=encoding)

    try:
        _check_bytes(path, _unpacked_size(path) if suffix in _PACKED else path.stat().st_size)
        return delimited.read(str(path), opened, **options)
    except (UnicodeError, LookupError) as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise ValueError(
            f"{path} cannot be read as {encoding} text ({error}); save it as CSV UTF-8, or pass "
            f"its encoding, such as {argument('encoding', 'cp1252')} or utf-16"
        ) from None


def _check_bytes(path: Path, size: int, most: int | None = None) -> None:
    if size > (most := most or MOST_BYTES):
        raise ValueError(f"{path} holds {size:,} bytes or more, past the limit of {most:,}")


def _unpacked_size(path: Path) -> int:
    """Counted no further than the limit. A gzip file's own record of it wraps at 4 GB."""
    with _PACKED[path.suffix.lower()](path) as file:
        try:
            return file.seek(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error, lzma.LZMAError):
            raise ValueError(
                f"{path} is truncated, or is not a {path.suffix} file; fetch it again"
            ) from None


def _arrow(path: Path, form: str) -> Table:
    """A folder's parts are one table, and a subfolder such as year=2020 gives it a column."""
    import pyarrow
    from pyarrow import dataset

    try:
        parts = dataset.dataset(path, format=form, partitioning="hive" if path.is_dir() else None)
        delimited.check_size(str(path), parts.count_rows(), len(parts.schema))
        # Left alone, pyarrow would drop the columns that the first part lacks.
        if len({frozenset(part.physical_schema.names) for part in parts.get_fragments()}) > 1:
            raise ValueError(f"the files in {path} have different columns; keep one table there")
        return Table(str(path), parts.to_table().to_pandas())
    except (pyarrow.ArrowException, OSError) as error:
        what = f"{form.title()} {'folder' if path.is_dir() else 'file'}"
        raise ValueError(f"{path} is not a whole {what} ({error}); save it again") from None


def _sheet_as_text(path: Path, sheet: str | None) -> str:
    """As CSV, so that its titles and header are found in the same way."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_bytes(path, sum(e.file_size for e in archive.infolist()), MOST_WORKBOOK_BYTES)
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            raise ValueError(f"{path}: {unknown_name('sheet', sheet, book.sheetnames)}")
        chosen = book.worksheets[0] if sheet is None else book[sheet]
        if sheet is None and len(book.worksheets) > 1:
            warnings.warn(
                f"{path} has several sheets, and {chosen.title!r} was read; choose another with "
                f"{argument('sheet')}",
                stacklevel=2,
            )
        chosen.reset_dimensions()
        rows, width = [], 0
        for row in chosen.iter_rows(values_only=True):
            rows.append(row)
            width = max(width, len(row))
            delimited.check_size(str(path), len(rows), width)
    except (zipfile.BadZipFile, zlib.error, KeyError, ParseError):
        raise ValueError(f"{path} is not a whole .xlsx workbook; save it again") from None
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([*r, *[None] * (width - len(r))] for r in rows)
    return text.getvalue()
