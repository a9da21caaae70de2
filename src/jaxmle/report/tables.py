"""A titled table, as plain text and as HTML."""

import html
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()

    def text(self) -> str:
        cells = [list(self.header), *([format_cell(cell) for cell in row] for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in cells
        ]
        notes = [textwrap.fill(note, 100) for note in self.notes if note]
        return "\n".join([self.title, *lines, *notes])

    def html(self) -> str:
        def line(tag: str, row: Sequence[Any]) -> str:
            cells = (f"<{tag}>{html.escape(format_cell(cell))}</{tag}>" for cell in row)
            return f"<tr>{''.join(cells)}</tr>"

        body = "".join(line("td", row) for row in self.rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes if note)
        return (
            f"<div><p><b>{html.escape(self.title)}</b></p><table><thead>{line('th', self.header)}"
            f"</thead><tbody>{body}</tbody></table>{notes}</div>"
        )


class PrintsAsTable:
    """Gives a result its printed and notebook forms."""

    def _table(self) -> Table:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


def format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.6g}"
    # A control character in a label could steer the terminal.
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(cell))
