"""Read sources as an import does, without a database."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl

from trajseg_db.readers.options import ReadOptions
from trajseg_db.readers.tracks.identity import identify
from trajseg_db.readers.tracks.load import read_sources


def read(*sources, **options):
    with read_sources(sources, ReadOptions(**options)) as load:
        load.attributes.settle([])
        tracks = identify(load, {}, lambda probes: {})
        names, numbers = np.unique(tracks["name"].to_list(), return_inverse=True)
        fixes, cells = [], []
        for batch in load.batches(numbers):
            time = batch.fixes["time"].cast(pl.Datetime("us")).dt.to_string("%F %T%.f")
            name = names[batch.fixes["track"].to_numpy()].tolist()
            fixes += zip(name, time, *batch.fixes.select("lon", "lat", "label"), strict=True)
            for i in range(batch.fixes.height):
                numeric = zip(load.attributes.numeric, batch.measurements, strict=True)
                texts = json.loads((batch.texts is not None and batch.texts[i]) or "{}")
                cells.append({a.name: values[i] for a, values in numeric if not np.isnan(values[i])} | texts)
        rejected = [row[:3] for frame in load.rejections() for row in frame.rows()]
        return SimpleNamespace(
            fixes=fixes,
            times=[fix[1] for fix in fixes],
            names=names.tolist(),
            subjects=tracks["subject"].to_list(),
            cells=cells,
            features=[a.name for a in load.attributes if a.is_feature],
            rejected=sorted(rejected),
            load=load,
        )


def saved(folder, text, name="tracks.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
    return path


def gpx(*tracks):
    """Each track is a name and its (minute, lon) pairs."""
    point = '<trkpt lat="50" lon="{1}"><time>2020-03-20T10:{0:02}:00Z</time></trkpt>'
    body = "".join(
        f"<trk><name>{name}</name><trkseg>{''.join(point.format(*fix) for fix in fixes)}</trkseg></trk>"
        for name, fixes in tracks
    )
    return f'<gpx xmlns="http://www.topografix.com/GPX/1/1">{body}</gpx>'
