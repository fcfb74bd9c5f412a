"""A table of results, as CSV and as Markdown."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sheets import sheet_bytes

from upmt_hf.files import write_atomically


@dataclass(frozen=True)
class Table:
    """Rows of named cells, any of which may be missing. The cell `x_sd` is the spread of `x`.

    Attributes:
        name: The stem of its files.
        title: What it shows.
        rows: Their keys are the columns.
        digits: After the decimal point, in Markdown.
    """

    name: str
    title: str
    rows: list[dict[str, Any]]
    digits: int = 2

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    def markdown(self) -> str:
        """The title and the table."""
        columns = [column for column in self.columns if not column.endswith("_sd")]
        lines = [columns, ["---"] * len(columns), *([self._cell(row, each) for each in columns] for row in self.rows)]
        return f"{self.title}\n\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    def save(self, folder: Path) -> None:
        """Write `name`.csv and `name`.md."""
        rows = ([row.get(column, "") for column in self.columns] for row in self.rows)
        write_atomically(folder / f"{self.name}.csv", sheet_bytes([self.columns, *rows]))
        write_atomically(folder / f"{self.name}.md", self.markdown().encode())

    def _cell(self, row: dict[str, Any], column: str) -> str:
        value = row.get(column, "")
        if not isinstance(value, float):
            return " ".join(str(value).split()).replace("|", r"\|").replace("<", "&lt;")
        numbers = (value, row.get(f"{column}_sd", math.nan))
        return " ± ".join(f"{number:.{self.digits}f}" for number in numbers if not math.isnan(number))
