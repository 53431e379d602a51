"""MovingPandas trajectories, which know their id column and keep their time zone aside."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from trajseg_db.errors import InputError
from trajseg_db.readers.options import ReadOptions


def as_frames(sources: Sequence[Any], options: ReadOptions) -> tuple[list[Any], ReadOptions]:
    """The sources, with each trajectory or collection as a frame of points, and the options to read them with."""
    plain = []
    for source in sources:
        if hasattr(source, "to_point_gdf"):
            options = replace(options, id=options.id or source.get_traj_id_col())
            source = _points(getattr(source, "trajectories", [source]))
        plain.append(source)
    return plain, options


def _points(trajectories: list[Any]) -> Any:
    import pandas as pd

    if not trajectories:
        raise InputError("The collection holds no trajectory.")
    return pd.concat([one.to_point_gdf(return_orig_tz=True) for one in trajectories]).rename_axis("time")
