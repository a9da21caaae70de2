"""Named columns from a CSV, TSV or Parquet file. DuckDB splits the cells."""

import dataclasses
import itertools
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxmle.cli.cells import Cells
from jaxmle.extras import require
from jaxmle.modeling.names import require_known

_SEPARATORS = ",;\t|"


@dataclasses.dataclass(frozen=True)
class Dialect:
    """The flags that settle what a file leaves open."""

    sep: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    missing: Sequence[str] = ()
    skip_footer: int | None = None


def read_columns(
    content: bytes, numbers: Mapping[str, str], labels: Sequence[str], dialect: Dialect
) -> tuple[Any, list[str]]:
    """A pyarrow table, and the labels' names as the file spells them.

    `numbers` gives the column for each role, such as "event", and the table names those ":event".
    """
    duckdb, _ = (require(name, "cli", "The jaxmle command") for name in ("duckdb", "pyarrow"))
    wanted = [*numbers.values(), *labels]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input")
        settings = {"autoinstall_known_extensions": False, "temp_directory": folder}
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                if content.startswith(b"PAR1"):
                    path.write_bytes(content)
                    table = connection.read_parquet(str(path))
                    cells = Cells(connection, table, table.columns)
                else:
                    cells = _split_text(connection, path, content, wanted, dialect)
                places = [_find_column(cells.header, name) for name in wanted]
                roles = dict(zip(numbers, places, strict=False))
                names = {cells.header[place]: place for place in places[len(numbers) :]}
                cells.drop_footer(dialect.skip_footer, places[0])
                return cells.convert(roles, names, dialect.decimal, dialect.missing), list(names)
            except duckdb.Error as error:
                cause = " ".join(str(error).replace(str(path), "the file").splitlines()[:3])
                raise ValueError(f"Cannot read the table; try --sep. {cause}") from error


def _decode(content: bytes, encoding: str) -> str:
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"Line {line} is not {encoding} text. Save the file as CSV in UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise ValueError(f"Unknown --encoding {encoding!r}.") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ValueError(f"Line {line} holds a NUL byte; if it is UTF-16, pass --encoding utf-16.")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _split_text(
    connection: Any, path: Path, content: bytes, wanted: list[str], dialect: Dialect
) -> Cells:
    text = _decode(content, dialect.encoding)
    sep = {"tab": "\t", "\\t": "\t"}.get(dialect.sep or "", dialect.sep)
    start = _find_header(text, wanted, sep or _SEPARATORS)
    header_line = text[start:].partition("\n")[0]
    path.write_text(text[start:], "utf-8", newline="")
    # The header alone shows the separator. Decimal commas and notes below it would mislead.
    (sample := path.with_name("header")).write_text(f"{header_line}\n" * 3, "utf-8", newline="")
    (sniffed, width), *_ = connection.execute(
        """SELECT Delimiter, len(Columns) FROM sniff_csv(?, quote = '"', escape = '"', comment = '',
        strict_mode = false"""
        + (", delim = ?)" if sep else ")"),
        [str(sample), *filter(None, [sep])],
    ).fetchall()
    table = connection.read_csv(
        str(path),
        auto_detect=False,
        # One spare column shows any row that is too long.
        columns={f"cell{place}": "VARCHAR" for place in range(width + 1)},
        header=False,
        sep=sep or (sniffed if width > 1 else "\x1f"),
        quotechar='"',
        escapechar='"',
        na_values="\x1e",
        null_padding=True,
        strict_mode=False,
        parallel=False,
    )
    return Cells(connection, table, None, text, text.count("\n", 0, start))


def _find_header(text: str, wanted: list[str], separators: str) -> int:
    """Where the first line starts that holds the most of the wanted names as whole cells."""
    edge, padding = f"[{re.escape(separators)}]", r"""(?:[^\S\n]|")*"""
    patterns = [
        re.compile(rf"(?:^|{edge}){padding}{_loosely(name)}{padding}(?:{edge}|$)", re.IGNORECASE)
        for name in wanted
    ]
    lines = list(itertools.islice(re.finditer(r"[^\n]*\S[^\n]*", text), 1000))
    if not lines:
        raise ValueError("The file is empty.")
    return max(lines, key=lambda line: sum(bool(each.search(line[0])) for each in patterns)).start()


def _loosely(name: str) -> str:
    return r"\s+".join(map(re.escape, name.split()))


def _find_column(header: list[str], name: str) -> int:
    places = [place for place, cell in enumerate(header) if cell == name] or [
        place
        for place, cell in enumerate(header)
        if re.fullmatch(_loosely(name), cell.strip(), re.IGNORECASE)
    ]
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are called {name!r}; rename all but one.")
    if not places and len(header) == 1 and name.lower() in header[0].lower():
        raise ValueError(f"No column is called {name!r}. If {header[0]!r} is several, pass --sep.")
    require_known([name] * (not places), header, "column")
    return places[0]
