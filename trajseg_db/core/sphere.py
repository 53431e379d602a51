"""Distances on the sphere that PostGIS uses, in plain numpy."""

from typing import TypeVar

import numpy as np

from trajseg_db.core.arrays import Floats

EARTH_RADIUS_M = 6_371_008.771415059

Degrees = TypeVar("Degrees", float, Floats)


def distance_m(lon1: Degrees, lat1: Degrees, lon2: Degrees, lat2: Degrees) -> Degrees:
    """Great-circle distance, by the haversine formula."""
    across = np.sin(np.radians(lon2 - lon1) / 2) ** 2 * np.cos(np.radians(lat1)) * np.cos(np.radians(lat2))
    haversine = np.sin(np.radians(lat2 - lat1) / 2) ** 2 + across
    metres: Degrees = 2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(haversine, 1.0)))
    return metres
