"""A table of results as CSV, Parquet or JSON, written whole or not at all."""

import contextlib
import csv
import json
import math
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

FORMATS = (".csv", ".parquet", ".json")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file, which takes the place of `path` once it is complete."""
    path = path.resolve()
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        if path.exists():
            scratch.chmod(path.stat().st_mode)
        os.replace(scratch, path)
    finally:
        scratch.unlink(missing_ok=True)


def write_table(table: Any, path: Path) -> None:
    with replacing(path) as scratch:
        if path.suffix.lower() == ".parquet":
            from pyarrow import parquet

            parquet.write_table(table, scratch)
            return
        with scratch.open("w", encoding="utf-8", newline="") as stream:
            (write_csv if path.suffix.lower() == ".csv" else _write_json)(table, stream)


def write_csv(table: Any, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_for_spreadsheet, table.column_names))
    writer.writerows(
        zip(*(map(_for_spreadsheet, each.to_pylist()) for each in table.columns), strict=True)
    )


def _for_spreadsheet(value: Any) -> Any:
    """A leading apostrophe stops a spreadsheet from running a label as a formula."""
    if not isinstance(value, str):
        return "" if value != value else value
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value)
    return f"'{value}" if value.lstrip().startswith(tuple("=+-@")) and not is_number else value


def _write_json(table: Any, stream: TextIO) -> None:
    """JSON has no NaN or infinity, so those are null, "Infinity" and "-Infinity"."""

    def strict(value: Any) -> Any:
        if not isinstance(value, float) or math.isfinite(value):
            return value
        return None if math.isnan(value) else json.dumps(value)

    rows = [{name: strict(value) for name, value in row.items()} for row in table.to_pylist()]
    json.dump(rows, stream, ensure_ascii=False, indent=1)
    stream.write("\n")
