"""Cells to text, numbers and coordinates, however they are spelled."""

from collections.abc import Callable

import polars as pl

from trajseg_db.readers.rules import BLANKS

_NUMBER_LIKE = r"^\W*\d[^:/-]*(?:[eE]-\d+\s*)?$"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:{0}\d{{3}})+(?:{1}\d*)?$"
_DEGREES = (
    r"^(?<before>[NSEW+-])?\s*(?<degrees>\d+(?:\.\d+)?)(?:[°º:\s]+(?<minutes>[0-5]?\d(?:\.\d+)?)"
    r"(?:['\u2032\u2019:\s]+(?<seconds>[0-5]?\d(?:\.\d+)?))?)?[°º'\"\u2032\u2033\u2019\u201d\s]*(?<after>[NSEW])?$"
)


def per_distinct(values: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply a slow conversion once to each distinct value."""
    distinct = values.unique().drop_nulls()
    converted = convert(distinct)
    if not converted.count():
        return converted.clear(len(values))
    return values.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)


def as_text(cells: pl.Series, keeps_na: bool = False) -> pl.Series:
    """Stripped text, null where a cell is blank or says NA. Whole floats lose their ".0", as ids should."""
    if cells.dtype.is_nested():
        text = cells.to_frame("value").select(pl.struct("value").struct.json_encode()).to_series()
        text = text.str.strip_prefix('{"value":').str.strip_suffix("}")
    elif cells.dtype == pl.Binary:
        text = "0x" + cells.bin.encode("hex")
    elif cells.dtype == pl.Duration:
        text = cells.dt.to_string("iso")
    elif cells.dtype.is_float():
        text = cells.cast(pl.String).str.strip_suffix(".0")
    else:
        text = cells.cast(pl.String).str.strip_chars()
    is_blank = text == "" if keeps_na else text.is_in(BLANKS)
    return (text.set(is_blank, None) if is_blank.any() else text).alias(cells.name)


def as_ids(cells: pl.Series) -> pl.Series:
    """As guarded text. One blank makes pandas write a whole column of ids as 123.0."""
    text = as_guarded_text(cells)
    return text.str.strip_suffix(".0") if text.head(1000).str.contains(r"^\d+\.0$").all() else text


def as_guarded_text(cells: pl.Series) -> pl.Series:
    """As as_text, less the apostrophe that our own files put before what looks like a formula or a blank."""
    text = as_text(cells)
    if not text.str.starts_with("'").any():
        return text
    bare = text.str.strip_chars_start("'")
    is_guarded = bare.str.contains(r"^[=+\-@]") | bare.is_in(BLANKS[1:])
    return text.str.strip_prefix("'").zip_with(is_guarded, text)


def has_decimal_comma(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and cells.str.contains(r"^[^,]*\d,\d+[^.,\d]*$").any()


def as_numbers(cells: pl.Series, decimal_comma: bool = False) -> pl.Series:
    """Finite floats, or null. `decimal_comma` settles 1,234 and 1.234 where the column does not."""
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        cells = cells if cells.dtype == pl.String else as_text(cells)
        numbers = cells.cast(pl.Float64, strict=False)
        is_unread = numbers.null_count() > cells.null_count()
        if decimal_comma or (is_unread and cells.filter(numbers.is_null()).str.contains(_NUMBER_LIKE).any()):
            numbers = per_distinct(as_text(cells), lambda text: _respelled(text, decimal_comma))
    return numbers if numbers.is_finite().all() else numbers.set(~numbers.is_finite(), None)


def as_text_and_numbers(cells: pl.Series, keeps_na: bool, decimal_comma: bool) -> tuple[pl.Series, pl.Series]:
    """As `as_text`, and `as_numbers` of that. A column of plain numbers needs no tidying."""
    if (
        cells.dtype == pl.String
        and not decimal_comma
        and cells.head(10).cast(pl.Float64, strict=False).count()
    ):
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.is_finite().sum() == cells.count():
            return cells, numbers
    text = as_text(cells, keeps_na)
    return text, as_numbers(text, decimal_comma)


def _respelled(text: pl.Series, decimal_comma: bool) -> pl.Series:
    cell = pl.first().str.normalize("NFKC").str.replace("\u2212", "-", literal=True)
    by_commas = cell.str.contains(_GROUPED.format(",", r"\."))
    by_points = cell.str.contains(_GROUPED.format(r"\.", ","))
    is_ambiguous = by_commas.and_(cell.str.contains(r"^[^,.]*,\d{3}$")) | cell.str.contains(
        r"^[^,.]*\.\d{3}$"
    )
    # A column such as 1.5, 1.234 has decimal points even in a file whose coordinates have commas.
    has_points = (cell.str.contains(r"^[+-]?\d*\.\d+$") & ~by_points).any()
    has_commas = (cell.str.contains(r"^[+-]?\d*,\d+$") & ~by_commas).any()
    comma_is_decimal = has_commas | (pl.lit(decimal_comma) & ~has_points)
    plain = (
        pl.when(by_commas & ~(is_ambiguous & comma_is_decimal))
        .then(cell.str.replace_all(",", "", literal=True))
        .when(by_points & (~is_ambiguous | (comma_is_decimal & ~has_points)))
        .then(cell.str.replace_all(".", "", literal=True))
        .when(cell.str.contains(_GROUPED.format(r"[\s'\u2019]", "[.,]")))
        .then(cell.str.replace_all(r"[\s'\u2019]", ""))
        .otherwise(cell)
    )
    number = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return text.to_frame().select(number).to_series()


def as_degrees(cells: pl.Series) -> pl.Series:
    """Degrees from 51.5, "51,5", 51.5N or 51°30'00"N."""
    if cells.dtype != pl.String:
        return as_numbers(cells)
    degrees = cells.cast(pl.Float64, strict=False)
    if degrees.null_count() > cells.null_count():
        text = as_text(cells).str.replace_many([",", "\u2212"], [".", "-"])
        degrees = text.cast(pl.Float64, strict=False)
        unread = (degrees.is_null() & text.is_not_null()).arg_true()
        degrees = degrees.scatter(unread, _sexagesimal(text.gather(unread)))
    return as_numbers(degrees)


def _sexagesimal(text: pl.Series) -> pl.Series:
    parts = text.str.to_uppercase().str.extract_groups(_DEGREES).struct.unnest()
    degrees, minutes, seconds = (
        pl.col(name).cast(pl.Float64, strict=False) for name in ("degrees", "minutes", "seconds")
    )
    size = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    is_negative = pl.col("before").is_in(["S", "W", "-"]) | pl.col("after").is_in(["S", "W"])
    return parts.select(pl.when(is_negative).then(-size).otherwise(size)).to_series()
