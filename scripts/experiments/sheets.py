"""CSV files that may pass through a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from charset_normalizer import from_bytes

from upmt_hf.errors import UPMTError

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that spreadsheets write
_FORMULA = re.compile(r"\s*[=+\-@]")


def read_sheet(path: Path, columns: Sequence[str], optional: Sequence[str] = ()) -> list[tuple[int, dict[str, str]]]:
    """The line number and the named cells of each row below the header. Titles and empty rows are passed over."""
    try:
        text = str(from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1).best() or "").lstrip("\ufeff")
        for delimiter in ",;\t":
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                header = [cell.strip().lower() for cell in cells]
                if set(columns) <= set(header):
                    rows = ((reader.line_num, dict(zip(header, map(str.strip, row), strict=False))) for row in reader)
                    named = ((line, {name: row.get(name, "") for name in (*columns, *optional)}) for line, row in rows)
                    return [(line, row) for line, row in named if any(row.values())]
    except OSError as error:
        raise UPMTError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except csv.Error as error:
        raise UPMTError(f"{path}: not a CSV file") from error
    raise UPMTError(f"{path}: needs a header row with the columns {','.join(columns)}")


def sheet_bytes(rows: Iterable[Sequence[object]]) -> bytes:
    """Rows as CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue().encode("utf-8-sig")  # without the mark, Excel reads a local code page
