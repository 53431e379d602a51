"""Every geometry in every view and export is valid, also of tracks that never move."""

import geopandas
import polars as pl
import pytest
import shapely

from tests.tracks import count_invalid_geometries, still_tracks
from trajseg_db.outputs.export import export


def test_every_view_and_export_is_valid(db, cli, tmp_path):
    still_tracks().write_csv(tmp_path / "still.csv")
    cli("import", tmp_path / "still.csv", "--max-gap", "15min")
    cli("suggest", "still")
    cli("segment", "still", "--method", "spd")
    cli("places", "still", "--eps", "50", "--min-points", "1")
    cli("segment", "still", "--method", "learned")
    cli("use", "still", "learned")
    found = count_invalid_geometries(db)
    assert {
        found[name] for name in ("segments", "gaps", "suggestions", "semantic_landmarks", "place_areas")
    } == {0}
    assert not any(found.values())

    readers = {
        "csv": lambda path: shapely.from_wkt(pl.read_csv(path)["wkt"].to_list()),
        "geojson": lambda path: geopandas.read_file(path).geometry,
        "gpkg": lambda path: geopandas.read_file(path).geometry,
        "parquet": lambda path: geopandas.read_parquet(path).geometry,
    }
    for layer in ("all_segments", "gaps", "place_areas"):
        for suffix, read in readers.items():
            path = tmp_path / f"{layer}.{suffix}"
            export(db, "still", path, [layer])
            assert set(shapely.is_valid(read(path))) == {True}, path


def test_a_zone_finds_a_segment_that_never_moves(db, cli, tmp_path):
    still_tracks().write_csv(tmp_path / "still.csv")
    cli("import", tmp_path / "still.csv")
    cli("segment", "still", "--method", "spd")
    # The second zone has the position on its edge.
    for box in ("9, 49, 11, 51", "9, 50, 11, 51"):
        zone = f"ST_MakeEnvelope({box}, 4326)"
        hours = db.value(
            f"SELECT sum(hours) FROM trajseg.zone_totals('still', 'SELECT 1 AS name, {zone} AS geom')"
        )
        assert hours == pytest.approx(299 / 60)
        assert db.value(f"SELECT count(*) FROM trajseg.segments WHERE ST_Intersects(geom, {zone})") > 0
