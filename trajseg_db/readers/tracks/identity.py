"""Which trajectory each track of the source is.

A real id names its trajectory. A track without one is known by its fixes: it joins a track of another file,
or a stored trajectory, that has the same positions at the same times, and otherwise gets a name of its own.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import count

import polars as pl

from trajseg_db.readers.rules import SAME_PLACE_DEGREES
from trajseg_db.readers.tracks.load import Load
from trajseg_db.readers.tracks.numbering import NO_FILE

# From probes (track, time, lon, lat) to the stored trajectory that agrees with most of a track's probes.
FindStored = Callable[[pl.DataFrame], Mapping[int, str]]


def identify(load: Load, stored: Mapping[str, str], find_stored: FindStored) -> pl.DataFrame:
    """The name and subject for each source track in turn. `stored` has each stored trajectory's subject."""
    tracks = load.tracks.table
    names = _told_apart_by_subject(tracks, stored)
    files = tracks["file"].to_list()
    # A spreadsheet saves the id 007 as 7.
    padded = {name.lstrip("0") for name in stored if name.startswith("0")} - stored.keys()
    unsure = [track for track, name in enumerate(names) if files[track] != NO_FILE or name in padded]
    if unsure:
        probes = pl.concat(_probes(fixes.filter(pl.col("track").is_in(unsure))) for fixes in load.positions())
        known = dict(find_stored(probes)) if stored else {}
        groups = _overlapping(load, probes, files) if len(load.files) > 1 else {}
        for track, name in list(known.items()):
            known.setdefault(groups.get(track, track), name)
        taken = {*stored, *(name for name, file in zip(names, files, strict=True) if file == NO_FILE)}
        for track in unsure:
            first = groups.get(track, track)
            if files[first] != NO_FILE and first not in known:
                numbered = (f"{names[first]} ({n})" if n > 1 else names[first] for n in count(1))
                known[first] = next(name for name in numbered if name not in taken)
                taken.add(known[first])
            names[track] = known.get(track) or known.get(first, names[first])
    return tracks.select("subject", name=pl.Series(names))


def _told_apart_by_subject(tracks: pl.DataFrame, stored: Mapping[str, str]) -> list[str]:
    """Where two subjects each have a trip 1, those become "subject/1"."""
    names: list[str] = tracks["name"].to_list()
    with_subject = tracks.drop_nulls("subject").select("track", "name", "subject").rows()
    owners = defaultdict(set)
    for _, name, subject in with_subject:
        owners[name].update({subject, stored[name]} if stored.get(name, name) != name else {subject})
    for track, name, subject in with_subject:
        if stored.get(name) != subject and (len(owners[name]) > 1 or f"{subject}/{name}" in stored):
            names[track] = f"{subject}/{name}"
    return names


def _probes(fixes: pl.DataFrame) -> pl.DataFrame:
    """Each track's first and last few fixes, and some between."""
    position, size = pl.int_range(pl.len()).over("track"), pl.len().over("track").cast(pl.Int64)
    return fixes.sort("time").filter(
        (position < 3) | (position >= size - 3) | (position % (size // 8 + 1) == 0)
    )


def _overlapping(load: Load, probes: pl.DataFrame, files: list[int]) -> dict[int, int]:
    """For tracks that share fixes across files, the first of each such group."""
    agrees = pl.all_horizontal(
        (pl.col(axis) - pl.col(f"{axis}_right")).abs() <= SAME_PLACE_DEGREES for axis in ("lon", "lat")
    )
    pair = ("track", "track_right")
    # Tracks with one schedule all meet in time, so pairs are first narrowed to those that meet in space too.
    spot = ("time", pl.col("lon", "lat").round(4))
    met = pl.concat(
        probes.select("track", *spot)
        .join(fixes.select("track", *spot), on=("time", "lon", "lat"))
        .select(pair)
        .unique()
        for fixes in load.positions()
    )
    probes = probes.join(met.unique().filter(pl.col("track") != pl.col("track_right")), on="track")
    votes = pl.concat(
        probes.join(fixes, left_on=("track_right", "time"), right_on=("track", "time"))
        .group_by(pair)
        .agg(agrees=agrees.sum(), met=pl.len())
        for fixes in load.positions()
    )
    same = votes.group_by(pair).sum().filter(2 * pl.col("agrees") > pl.col("met")).sort(pair)
    parent: dict[int, int] = {}

    def root(track: int) -> int:
        while track in parent:
            track = parent[track]
        return track

    for one, other in same.select(pair).iter_rows():
        # A real id leads its group, and two of them never join.
        first, second = sorted((root(one), root(other)), key=lambda track: (files[track] != NO_FILE, track))
        if files[one] != files[other] and first != second and files[second] != NO_FILE:
            parent[second] = first
    return {track: root(track) for track in parent}
