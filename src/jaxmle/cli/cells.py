"""A table of text cells as numbers and labels. Where that is ambiguous, an error names the row."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_MISSING = ["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", "\\n"]
_MISSING += ["", "-", "\u2013", "\u2014", ".", "?"]
_FLAGS = {1: ("true", "t", "yes", "y"), 0: ("false", "f", "no", "n")}
_TOTAL = r"(?i)(.* )?(sub-?|grand ?)?totals?\b.*|(sum|summe|gesamt|mean|average|overall):?"
_SPACES = " \t\u00a0\u202f"
_GROUPING = " \u00a0\u202f'\u2019"


def _number(cell: str, decimal: str) -> str:
    """SQL for a cell's value under one decimal mark, or NULL. The other mark may group digits."""
    other = "," if decimal == "." else "."
    marks = f"[{other}{_GROUPING}]".replace("'", "''")
    grouped = rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{decimal}]\d*)?"
    cell = f"replace({cell}, '\u2212', '-')"
    readings = {
        f"NOT (contains({cell}, '{other}') OR contains({cell}, '_'))": cell,
        f"regexp_full_match({cell}, '{grouped}')": f"regexp_replace({cell}, '{marks}', '', 'g')",
    }
    casts = (
        f"CASE WHEN {test} THEN try_cast(replace({digits}, ',', '.') AS DOUBLE) END"
        for test, digits in readings.items()
    )
    return f"coalesce({', '.join(casts)})"


def _trimmed(cell: str) -> str:
    """`trim` is slower than reading the file, so only a cell with a space goes through it."""
    spaced = " OR ".join(f"contains({cell}, '{space}')" for space in _SPACES)
    return f"CASE WHEN {spaced} THEN trim({cell}, '{_SPACES}') ELSE {cell} END"


class Cells:
    """The rows below the header, in the table `cells`, with columns c0, c1 and so on.

    No text from the file or the caller becomes part of a query.
    """

    def __init__(
        self,
        connection: Any,
        table: Any,
        header: list[str] | None,
        text: str = "",
        skipped: int = 0,
    ) -> None:
        """With no `header`, it is the first row, and the last column is a spare one."""
        self._connection, self._text, self._skipped = connection, text, skipped
        self._names = [f"c{place}" for place in range(len(table.columns))]
        trimmed = ", ".join(
            f"{_trimmed(f'#{place + 1}::VARCHAR')} AS {name}"
            for place, name in enumerate(self._names)
        )
        table.project(trimmed).create("cells")
        self._joined = f"concat({', '.join(self._names)})"
        self.header = header or [
            cell.strip('"') for cell in self._run("SELECT * FROM cells")[:-1] if cell is not None
        ]
        if header is None:
            self._run(f"DELETE FROM cells WHERE rowid = 0 OR {self._joined} = ''")
            # A stray space hides a cell's quotes from the reader.
            for name in self._names:
                self._run(f"""UPDATE cells SET {name} = {name}[2:-2] WHERE {name} LIKE '"%"'""")
            self._refuse(
                f"{self._names[-1]} <> ''",
                self._names[-1],
                "is a cell more than the header has. Quote any number or label that holds the "
                "separator, or pass --sep",
            )

    def drop_footer(self, count: int | None, place: int) -> None:
        """Without a count, notes below the table go, and a row of totals is an error."""
        if count is not None:
            last = "SELECT rowid FROM cells ORDER BY rowid DESC LIMIT ?"
            self._run(f"DELETE FROM cells WHERE rowid IN ({last})", count)
        elif self._text:
            if len(self.header) > 1:
                full = "SELECT max(rowid) FROM cells WHERE c1 IS NOT NULL"
                words = r"regexp_matches(c0, '\pL.*\s')"
                self._run(f"DELETE FROM cells WHERE rowid > ({full}) AND {words}")
            self._refuse_totals(f"c{place}")
        if self._text:
            self._refuse(
                f"c{place} IS NULL",
                "c0",
                "starts a row with too few cells. Complete it, or drop it with --skip-footer N",
            )

    def _refuse_totals(self, cell: str) -> None:
        remedy = "Remove it, drop last rows with --skip-footer N, or keep it with --skip-footer 0"
        near_end = "rowid > (SELECT max(rowid) - 3 FROM cells)"
        for name in self._names:
            lone = f"(SELECT count(*) FROM cells AS other WHERE other.{name} = cells.{name}) = 1"
            rows = f"SELECT rowid FROM cells WHERE ({near_end} OR {name} ILIKE '%total%')"
            word = f"regexp_full_match({name}, '{_TOTAL}')"
            self._refuse(
                f"rowid IN ({rows} AND {word} AND ({lone} OR {name} ILIKE 'sub%'))",
                name,
                f"looks like a row of totals. {remedy}",
            )
        value = f"coalesce({_number(cell, '.')}, {_number(cell, ',')})"
        row, last = self._run(f"SELECT rowid, {value} FROM cells ORDER BY rowid DESC LIMIT 1") or (
            0,
            None,
        )
        if last and row > 5:
            total, largest = self._run(
                f"SELECT sum({value}), max(abs({value})) FROM cells WHERE rowid < ?", row
            )
            if total and abs(last) > 2 * largest and abs(last - total) <= 1e-4 * abs(last):
                self._refuse(f"rowid = {row}", cell, f"is the sum of the rows above it. {remedy}")

    def convert(
        self,
        roles: Mapping[str, int],
        labels: Mapping[str, int],
        decimal: str | None,
        missing: Sequence[str],
    ) -> Any:
        absent = [*_MISSING, *(word.strip().lower() for word in missing)]
        cells = {role: f"n{number}" for number, role in enumerate(roles)}
        codes = [float(word) for word in absent if re.fullmatch(r"-?\d+(\.\d*)?", word)]
        # Copies, since a column of numbers may hold the labels too.
        for role, name in cells.items():
            source = f"lower(c{roles[role]})"
            cases = [f"WHEN list_contains(?, {source}) THEN NULL"]
            if role == "event" or self._is_all_flags(source, absent):
                cases += [f"WHEN {source} IN {words} THEN '{n}'" for n, words in _FLAGS.items()]
            self._run(f"ALTER TABLE cells ADD {name} VARCHAR")
            self._run(f"UPDATE cells SET {name} = CASE {' '.join(cases)} ELSE {source} END", absent)
        decimal = decimal or self._choose_decimal(list(cells.values()))
        for role, name in cells.items():
            self._refuse(
                f"{name} IS NOT NULL AND {_number(name, decimal)} IS NULL",
                f"c{roles[role]}",
                f"in column {self.header[roles[role]]!r} is not a number with the decimal mark "
                f"{decimal!r}. Correct it, or pass --missing with that text, or --decimal",
            )
        chosen = [_number(name, decimal) for name in cells.values()]
        for code in codes:
            chosen = [f"nullif({each}, {code})" for each in chosen]
        chosen += [f"nullif(c{place}, '')" for place in labels.values()]
        found = self._connection.sql(
            f"SELECT {', '.join(chosen)} FROM cells ORDER BY rowid"
        ).to_arrow_table()
        if not len(found):
            raise ValueError("The file has a header and no rows.")
        return found.rename_columns([*(f":{role}" for role in roles), *labels])

    def _is_all_flags(self, cell: str, absent: list[str]) -> bool:
        words = [*absent, *_FLAGS[0], *_FLAGS[1]]
        return not self._run(
            f"SELECT 1 FROM cells WHERE NOT list_contains(?, {cell}) LIMIT 1", words
        )

    def _choose_decimal(self, names: list[str]) -> str:
        """The mark under which more cells are numbers."""
        if not self._text:
            return "."

        def exists(condition: str) -> bool:
            anywhere = " OR ".join(f"({condition.replace('@', name)})" for name in names)
            return bool(self._run(f"SELECT 1 FROM cells WHERE {anywhere} LIMIT 1"))

        has_comma = exists("contains(@, ',')")
        # In a file with semicolons, 1.234 beside 987 may well be in thousands.
        european = ";" in self._text[:1000] and exists(r"regexp_full_match(@, '-?\d{3}')")
        if not (has_comma or european):
            return "."
        dots, commas = (
            self._run(
                f"SELECT {' + '.join(f'count({_number(name, mark)})' for name in names)} FROM cells"
            )[0]
            for mark in ".,"
        )
        for name in names if dots == commas else ():
            self._refuse(
                f"{_number(name, '.')} <> {_number(name, ',')}",
                name,
                "could have a decimal mark or a thousands mark. Pass --decimal , or --decimal .",
            )
        return "," if commas > dots else "."

    def _refuse(self, condition: str, cell: str, complaint: str) -> None:
        found = self._run(
            f"SELECT rowid, {cell} FROM cells WHERE {condition} ORDER BY rowid LIMIT 1"
        )
        if found:
            row, value = found
            raise ValueError(
                f"{self._place(row, value)}: {value[:80]!r} {complaint.rstrip()}"
                + "." * (complaint[-1] != ".")
            )

    def _place(self, row: int, value: str) -> str:
        """The reader skips empty lines, so look for the cell from its row onwards."""
        if not self._text:
            return f"Row {row + 1}"
        lines = enumerate(self._text.split("\n")[self._skipped :], self._skipped + 1)
        counted = [each for each in lines if each[1]][row:]
        found = next((number for number, line in counted if value in line), self._skipped + row + 1)
        return f"Line {found}"

    def _run(self, query: str, *values: Any) -> Any:
        return self._connection.execute(query, values).fetchone()
