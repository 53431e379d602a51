"""Excel and OpenDocument workbooks."""

import re
import zipfile
from pathlib import Path

import polars as pl

from trajseg_db.errors import InputError
from trajseg_db.readers.formats.table import (
    HEADER_WITHIN_ROWS,
    Table,
    choose_layer,
    column_names,
    header_score,
    in_chunks,
    numbered,
)
from trajseg_db.readers.options import ReadOptions

MOST_SHEET_CELLS = 20_000_000


def read_workbook(path: Path, file: str, options: ReadOptions) -> Table:
    import fastexcel

    _refuse_if_vast(path)
    try:
        book = fastexcel.read_excel(path)
        wanted = (
            [choose_layer("sheet", book.sheet_names, [], options.layer)]
            if options.layer
            else book.sheet_names
        )
        sheets = {
            sheet: pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string"))
            for sheet in wanted
        }
    except fastexcel.FastExcelError as error:
        raise InputError(f"it is not a whole workbook ({str(error).splitlines()[0]}).") from None
    scores = {
        sheet: [header_score(row, options) for row in cells.head(HEADER_WITHIN_ROWS).iter_rows()]
        for sheet, cells in sheets.items()
    }
    filled = [sheet for sheet in scores if scores[sheet]]
    sheet = choose_layer(
        "sheet", wanted, [sheet for sheet in filled if max(scores[sheet])[0]] or filled, None
    )
    frame = sheets[sheet]
    if not scores[sheet]:
        raise InputError("it is empty.")
    header = scores[sheet].index(max(scores[sheet]))
    frame.columns = column_names(frame.row(header))
    frame = pl.DataFrame([_without_midnights(cells) for cells in frame.slice(header + 1)])
    return Table(file, lambda: in_chunks(numbered(frame, header + 2)))


def _without_midnights(cells: pl.Series) -> pl.Series:
    """A column of dates, as its cells show them."""
    is_dates = cells.dtype == pl.String and cells.str.ends_with(" 00:00:00").all()
    return cells.str.strip_suffix(" 00:00:00") if is_dates else cells


def _refuse_if_vast(path: Path) -> None:
    """A sheet is read whole, as the rectangle around its cells, which one stray cell can make huge."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', stream.read(4096))
            width = sum(26**i * (letter - 64) for i, letter in enumerate(corner[1][::-1])) if corner else 0
            if member.file_size > 50 * MOST_SHEET_CELLS or (
                corner and width * int(corner[2]) > MOST_SHEET_CELLS
            ):
                raise InputError(
                    f"a sheet spans more than {MOST_SHEET_CELLS:,} cells, the limit. Save it as CSV."
                )
