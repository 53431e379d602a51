"""The segmenters on plain arrays, with no database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import filterfalse
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trajseg_db.core import methods
from trajseg_db.core.arrays import MICROSECONDS, Bools, Floats, Ints
from trajseg_db.core.cutting import cut
from trajseg_db.core.fixes import MOTION_FEATURES, NO_LABEL
from trajseg_db.core.segmenter import Segmenter, Training
from trajseg_db.core.settings import duration_s, number
from trajseg_db.core.tracks import make_fixes
from trajseg_db.errors import InputError
from trajseg_db.readers.labels import label_key, spellings
from trajseg_db.readers.quality import is_quality, stated_error_m

LATEST_S = 1e11  # the year 5138; a larger number is more likely milliseconds


@dataclass(frozen=True)
class ArraySegments:
    """Segment i holds the input rows order[start[i]:end[i]]. For sorted input, those are start[i]:end[i]."""

    order: Ints
    start: Ints
    end: Ints
    label: NDArray[np.object_]
    confidence: Floats
    duration_s: Floats
    length_m: Floats
    is_outlier: Bools  # of each input row
    model: Segmenter  # pass it as `method` to cut other tracks the same way

    @property
    def segment_of_fix(self) -> Ints:
        """The segment of each input row."""
        segment = np.empty(len(self.order), np.int64)
        segment[self.order] = np.arange(len(self.start)).repeat(self.end - self.start)
        return segment

    @property
    def label_of_fix(self) -> NDArray[np.object_]:
        return self.label[self.segment_of_fix]


def _microseconds(time: Any) -> Ints:
    if getattr(getattr(time, "dtype", None), "tz", None):  # pandas would otherwise give Python objects
        time = time.to_numpy("datetime64[us]")
    given = np.asarray(time)
    if given.dtype.kind in "iuf":
        if not (np.abs(given) < LATEST_S).all():
            raise InputError("Numeric times must be seconds since 1970, with none missing.")
        return np.round(given.astype(np.float64) * MICROSECONDS).astype(np.int64)
    instants = given.astype("datetime64[us]")
    if np.isnat(instants).any():
        raise InputError("Some times are missing.")
    return instants.view(np.int64)


def _numbered(values: Any) -> tuple[Ints, list[Any]]:
    """Each value's index among the distinct ones, in order of appearance. Runs are looked at only once."""
    cells = np.asarray(values.to_numpy(object, na_value=None) if hasattr(values, "isna") else values)
    first = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    numbers: dict[Any, int] = {}
    runs = [
        numbers.setdefault(cell if cell == cell else None, len(numbers)) for cell in cells[first].tolist()
    ]
    return np.repeat(runs, np.diff(first, append=len(cells))), list(numbers)


def _label_text(label: object) -> str:
    """Blanks turn a column of integer codes into floats, and 1.0 is then still the label 1."""
    if isinstance(label, float) and label.is_integer():
        label = int(label)
    return "" if label is None else str(label)


def _known(labels: ArrayLike, fitted: Sequence[str]) -> tuple[Ints, tuple[str, ...]]:
    index, distinct = _numbered(np.array(labels, object) if isinstance(labels, list) else labels)
    written = [_label_text(label) for label in distinct]
    counts: Counter[str] = Counter()
    for text, count in zip(written, np.bincount(index).tolist(), strict=True):
        counts[text] += count
    of_model = {label_key(name): name for name in fitted}
    spelled = {text: of_model.get(label_key(text), tidy) for text, tidy in spellings(counts).items()}
    texts = [spelled[text] for text in written]
    names = tuple(dict.fromkeys((*fitted, *sorted(filter(None, texts)))))
    return np.array([names.index(text) if text else NO_LABEL for text in texts])[index], names


def segment_arrays(
    time: ArrayLike,
    lon: ArrayLike,
    lat: ArrayLike,
    *,
    track: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    columns: Mapping[str, ArrayLike] | None = None,
    method: str | Segmenter | None = None,
    max_gap: timedelta | str | None = None,
    max_speed: float | None = None,
    **settings: object,
) -> ArraySegments:
    """Cut fixes, given in any order, into labelled segments.

    `time` is datetime64 or seconds since 1970. `track` names each fix's trajectory. `labels` holds the
    examples, with None, NaN or "" elsewhere. `columns` are further measurements to learn from. The method is
    `learned` where there are examples, else `spd`.
    """
    try:
        micros, east, north = _microseconds(time), np.asarray(lon, np.float64), np.asarray(lat, np.float64)
        given = () if columns is None else columns.items()
        measured = {name: np.asarray(values, np.float64) for name, values in given}
    except (TypeError, ValueError) as error:
        raise InputError(f"Times must be datetimes or seconds, and the rest numbers: {error}") from None
    others = [values for values in (track, labels) if values is not None]
    shapes = {np.shape(values) for values in (micros, east, north, *measured.values(), *others)}
    if shapes != {(micros.size,)} or micros.size == 0:
        raise InputError("Every array needs one element for each fix, and there must be at least one fix.")
    if not ((np.abs(east) <= 360).all() and (np.abs(north) <= 90).all()):
        raise InputError("Longitudes and latitudes must be degrees, with none missing.")
    if clashing := set(measured) & set(MOTION_FEATURES):
        raise InputError(f"Rename the column {clashing.pop()!r}: a feature of that name is computed.")

    tracks = np.zeros(len(micros), np.int64) if track is None else _numbered(track)[0]
    order = np.lexsort((micros, tracks))
    if ((np.diff(micros[order]) == 0) & (np.diff(tracks[order]) == 0)).any():
        raise InputError(
            "A track has two fixes at one time. Drop repeats, or tell the tracks apart with track=."
        )
    fitted = method.labels if isinstance(method, Segmenter) else ()
    known, names = (np.full(len(order), NO_LABEL), fitted) if labels is None else _known(labels, fitted)
    measured = {
        name: np.where(np.isfinite(values), values, np.nan)[order] for name, values in measured.items()
    }
    fixes = make_fixes(
        micros[order],
        np.where(east > 180, east - 360, east)[order],
        north[order],
        tracks[order],
        known[order],
        measured,
        None if max_gap is None else round(duration_s(max_gap) * MICROSECONDS),
        None if max_speed is None else number(1e-6)(max_speed),
        stated_error_m(measured),
    )
    if not isinstance(method, Segmenter):
        training = Training(
            fixes.without_outliers(), names, (*MOTION_FEATURES, *filterfalse(is_quality, measured))
        )
        method = methods.fit(method or ("learned" if names else "spd"), training, settings)
        known, names = (known, method.labels) if labels is None else _known(labels, method.labels)
    elif settings:
        raise InputError("A fitted model brings its own settings. Leave those out.")
    if missing := set(method.features) - {*MOTION_FEATURES, *measured}:
        raise InputError(f"The model needs the columns {', '.join(sorted(missing))}.")
    made = cut(
        method, replace(fixes, known=known[order]) if method.needs_examples else fixes.without_examples()
    )
    is_outlier = np.empty(len(order), np.bool_)
    is_outlier[order] = fixes.is_outlier
    return ArraySegments(
        order=order,
        start=made.start,
        end=made.end,
        label=np.array([*names, None], object)[made.label],
        confidence=made.confidence,
        duration_s=(made.span_until - made.span_from) / MICROSECONDS,
        length_m=made.length_m,
        is_outlier=is_outlier,
        model=method,
    )
