"""What column names usually mean."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_UNIT = re.compile(r"\(.*\)|\[.*\]")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


LON = word_set("lon long lng longitude longitud locationlong decimallongitude längengrad 经度")
LAT = word_set("lat latitude latitud locationlat decimallatitude breitengrad 纬度")
X, Y = word_set("x xcoord pointx coordsx"), word_set("y ycoord pointy coordsy")
EASTING, NORTHING = (
    word_set("e east easting utmx utme utmeasting"),
    word_set("n north northing utmy utmn utmnorthing"),
)
TIME = word_set("time timestamp datetime date t ts epoch unixtime isotime trackedat zeit datum fecha 时间")
UTC, DATE, EPOCH = (
    word_set("utc gmt"),
    word_set("date datum fecha"),
    word_set("timestamp epoch unix unixtime"),
)
TIME_WORDS = TIME | UTC | EPOCH
MINUTES, SECONDS = word_set("min mins minute minutes"), word_set("sec secs second seconds")
_HEMISPHERES = word_set("n s e w north south east west")
ZONE = word_set("timezone tz")
GEOMETRY = word_set("geometry geom wkt thegeom point position location")
CALENDAR = ("year", "month", "day", "hour", "minute", "second")
START = word_set("start started begin from starttime startdate startedat begintime")
END = word_set("end ended stop finish to until endtime enddate endedat stoptime")
LABEL = word_set("label labels")
LIKELY_LABELS = word_set(
    "activity behaviour behavior behaviouralclassification mode state class transportmode"
)

# These say outright that the column is the trajectory, so no other id competes with them.
TRAJECTORY = word_set("trajectory trajectoryid trajid traj")
OBJECTS = word_set(
    "id uid tid sid did vid mmsi icao24 ptt subject individual animal bird vessel ship boat vehicle "
    "user person device tag collar track trip voyage flight storm deployment taxi tracker "
    "individuallocalidentifier"
)
OBJECT_NAMES = word_set("name imo callsign imei ring plate")
# "event_id" numbers rows and "status_id" names a category: neither is a moving object.
NOT_OBJECTS = word_set(
    "event point fix row record message msg obs observation location position segment seg label class "
    "study project dataset type status state sensor species source place"
)
COUNTERS = word_set("id fid gid objectid index idx row rownum no nr seq sequence unnamed checksum")
BOOKKEEPING_NAMES = X | Y | EASTING | NORTHING | TIME | COUNTERS | OBJECT_NAMES | {*CALENDAR[:3]}
BOOKKEEPING_WORDS = (
    LON | LAT | word_set("id identifier unnamed checksum easting northing utm timestamp coordinates")
)
CODES = word_set("code zip postcode serial number phone")
ANGLES = word_set("heading course cog bearing azimuth direction dir hdg yaw orientation 方向")
NOT_ANGLES = word_set("accuracy error change rate speed")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case: "GPS_fixTime" has gps, fix and time."""
    return tuple(word.casefold() for word in _WORD.findall(name))


def key(name: str) -> str:
    """A name without its case, punctuation and unit: "Location-Long (deg)" is locationlong."""
    return "".join(words(_UNIT.sub("", name)) or words(name))


def mentions(name: str, vocabulary: frozenset[str]) -> bool:
    return key(name) in vocabulary or not vocabulary.isdisjoint(words(name))


def has_role(name: str) -> bool:
    """Whether a header of fixes or intervals is likely to have this name."""
    if key(name) in X | Y | LABEL | TRAJECTORY | OBJECTS | START | END:
        return True
    return len(words(name)) < 5 and mentions(name, LON | LAT | TIME - {"t"})


def is_plain_time(name: str) -> bool:
    """Whether the name is like time or UTC_Date, and not like start_time or ETA."""
    return re.sub(r"^(utc|gmt|gps)|(utc|gmt)$", "", key(name)) in TIME or key(name) in UTC


def is_object_id(name: str) -> bool:
    """Whether the name is like mmsi, animal, TierID or trip_number."""
    stem = re.sub(r"(id|identifier|number|no|code)$", "", key(name))
    is_id = words(name)[-1:] in (("id",), ("identifier",)) or words(name)[:1] == ("id",)
    return key(name) in OBJECTS or stem in OBJECTS or (is_id and not mentions(name, NOT_OBJECTS))


def is_object_name(name: str) -> bool:
    return key(name) in OBJECT_NAMES or key(name).removesuffix("name") in OBJECTS


def count_west_and_south(lon: str, lat: str) -> tuple[bool, bool]:
    """For names like "Longitude (°W)" and lat_south, and not like "Longitude E/W"."""
    east_west, north_south = (
        "".join(word[0] for word in words(name)[1:] if word in _HEMISPHERES) for name in (lon, lat)
    )
    is_plain = east_west in ("e", "w") or re.search(r"(?i)south|[(°]s", lat)  # a lone lat_s may be smoothed
    if "negative" in words(lon) + words(lat):
        return False, False
    return east_west == "w", north_south == "s" and bool(is_plain)


def is_angle(name: str) -> bool:
    return mentions(name, ANGLES) and not mentions(name, NOT_ANGLES)


def is_bookkeeping(name: str) -> bool:
    """Whether the name is that of an id, a row counter, a date or a coordinate, and so of no measurement."""
    return key(name) in BOOKKEEPING_NAMES or is_object_id(name) or mentions(name, BOOKKEEPING_WORDS)
