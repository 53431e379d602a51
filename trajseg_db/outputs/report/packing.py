"""Columns of whole numbers as short text, which `unpack` in web/data.js reads."""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trajseg_db.core.segmenter import Json


def pack(values: NDArray[Any], as_steps: bool = False) -> Json:
    """Rounds the values. `as_steps` suits a column in which each is close to the one before.

    All the lowest bytes come first, then all the second ones and so on, so the high bytes compress to almost nothing.
    """
    numbers = (values.round() if values.dtype.kind == "f" else values).astype(np.int64)
    if as_steps:
        numbers = np.diff(numbers, prepend=0)
    unit = int(np.gcd.reduce(numbers)) or 1
    sizes = np.abs(numbers) // unit
    width = (int(sizes.max(initial=0)).bit_length() + 7) // 8
    planes = sizes.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :width].T
    packed = zlib.compress(np.packbits(numbers < 0).tobytes() + planes.tobytes(), level=1)
    return {
        "packed": base64.b64encode(packed).decode(),
        "length": len(numbers),
        "width": width,
        "unit": unit,
        "as_steps": as_steps,
    }
