"""Arrays of one length as the rows of a query."""

from collections.abc import Mapping
from typing import Any

_TYPES = {"b": "boolean", "i": "bigint", "f": "float8", "M": "timestamptz"}  # by numpy's kind


def unnest(columns: Mapping[str, Any]) -> str:
    """SQL for a table `r` with these columns, and `n` to number its rows from 1. Pass them as parameters too."""
    types = ("text" if isinstance(values, list) else _TYPES[values.dtype.kind] for values in columns.values())
    arrays = ", ".join(f"%({name})s::{kind}[]" for name, kind in zip(columns, types, strict=True))
    return f"unnest({arrays}) WITH ORDINALITY AS r ({', '.join(columns)}, n)"
