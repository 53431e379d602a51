"""The columns in which devices say how far to trust a fix. They are no features of behaviour."""

from collections.abc import Collection, Mapping

import numpy as np

from trajseg_db.core.arrays import Floats
from trajseg_db.readers import names

# Each Argos class's usual error along an axis. The classes that are letters are numbered after the others.
ARGOS_CLASSES = ("0", "1", "2", "3", "A", "B")
_CLASS_ERROR_M = np.array([3000, 900, 400, 200, 1500, 3000.0])
_CLASS_NAMES = {
    "lc",
    "argoslc",
    "locationclass",
    "argoslocationclass",
    "locclass",
    "locquality",
    "argosclass",
}
_ARGOS_SIGNS = {"ptt", "errorradius"}  # beside these, a column called quality is the class

_OTHER_THAN_POSITION = names.word_set("speed vertical altitude alt height bearing course heading time")
_ACCURACY = names.word_set(
    "accuracy hacc ehpe epe horizontalerror locationerror locationerrornumerical positionerror"
)
_OTHER_WORDS = names.word_set(
    "vacc vdop gdop satellites satellite sats nsat nsats numsats valid validity quality ellipse semi smaj smin gpe "
    "fixtype typeoffix fixstatus"
)
# What to multiply each kind of figure by, for the error along an axis in metres. The later ones are preferred.
_FIGURES = {names.word_set("dop pdop"): 3.0, names.word_set("hdop"): 4.0, _ACCURACY: 1 / 1.5}
_UNKNOWN = (9999, 65_535, 99_999, 999_999)  # what devices write when they have no figure
_RADIUS = frozenset({"errorradius", "argoserrorradius"})
_ELLIPSE = (frozenset({"major", "smaj", "semimajor"}), frozenset({"minor", "smin", "semiminor"}))
_ORIENTATION = frozenset({"errorellipseorientation", "ellipseorientation", "argosorientation", "eor"})


def is_quality(name: str) -> bool:
    return (
        names.mentions(name, _OTHER_WORDS.union(*_FIGURES, _RADIUS, _ORIENTATION))
        or names.key(name) in _CLASS_NAMES
    )


def argos_class_column(columns: Collection[str]) -> str | None:
    is_argos = any(names.key(name) in _ARGOS_SIGNS for name in columns)
    return min(
        (name for name in columns if names.key(name) in _CLASS_NAMES | ({"quality"} if is_argos else set())),
        default=None,
    )


def stated_error_m(columns: Mapping[str, Floats], argos_class: Floats | None = None) -> Floats | None:
    """Each fix's standard error east and north, by the best figure that it has, or NaN. None if no column has one."""

    def column(words: frozenset[str]) -> Floats | None:
        found = [
            name
            for name in columns
            if names.mentions(name, words) and not names.mentions(name, _OTHER_THAN_POSITION)
        ]
        return (
            np.where(np.isin(columns[min(found)], _UNKNOWN), np.nan, columns[min(found)]) if found else None
        )

    errors = [
        values[:, None] * factor
        for words, factor in _FIGURES.items()
        if (values := column(words)) is not None
    ]
    if argos_class is not None:
        is_class = np.isin(argos_class, range(len(ARGOS_CLASSES)))
        errors.append(
            np.where(is_class, _CLASS_ERROR_M[np.where(is_class, argos_class, 0).astype(int)], np.nan)[
                :, None
            ]
        )
    # Argos gives its radius and its ellipse at the square root of two standard errors.
    if (radius := column(_RADIUS)) is not None:
        errors.append(radius[:, None] / np.sqrt(2))
    major, minor, orientation = map(column, (*_ELLIPSE, _ORIENTATION))
    if major is not None and minor is not None and orientation is not None:
        east, north = np.sin(np.radians(orientation)), np.cos(np.radians(orientation))
        errors.append(
            np.column_stack([np.hypot(major * east, minor * north), np.hypot(major * north, minor * east)])
            / np.sqrt(2)
        )
    if not errors:
        return None
    best = np.full((len(errors[0]), 2), np.nan)
    for error in errors:
        best = np.where((error > 0).all(axis=1, keepdims=True), error, best)
    return best
