"""The values in the rules for cleaning. SQL's add_points gets them too, through db/vocabulary.py."""

from datetime import datetime

EARLIEST, LATEST = datetime(1600, 1, 1), datetime(2200, 1, 1)
NOT_AVAILABLE = (-999.0, -9999.0, -99999.0)
SAME_PLACE_DEGREES = 1e-6  # 11 cm: what a spreadsheet's rounding may move a fix

# Loggers write 0, 0 when they have no fix. It is a real position only for a track that comes this near,
# or has too few other positions to tell.
NEAR_ZERO_DEGREES = 2
ENOUGH_POSITIONS = 4

# A column is a feature if it varies in this share of the tracks, since a ship's length is corrected now and then,
# and counts upward in no more than that share of its steps.
VARYING_SHARE = 0.02
COUNTING_SHARE = 0.9

# Why a fix loses its instant.
GIVEN_ELSEWHERE = "another position at the same time"
STORED_ELSEWHERE = "another position is stored for that time"
