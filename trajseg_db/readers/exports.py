"""The usual exports, each known by its header, and what their publishers say of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trajseg_db.readers import names

# In any source. V is NMEA's "void".
_ALWAYS_INVALID = dict.fromkeys(
    ("valid", "isvalid", "validfix", "fixvalid", "gpsvalid", "validity"),
    ("false", "f", "0", "no", "n", "v", "invalid", "no fix"),
)


@dataclass(frozen=True)
class Export:
    """Columns are given as `names.key` spells them."""

    name: str
    signature: str  # the columns that it always has
    roles: Mapping[str, str]  # for each role, the columns to try in turn
    time_format: str | None = None
    missing: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # "not available" codes
    invalid: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # values that mark a fix as bad
    keeps_na: bool = False  # where NA is the North Atlantic
    label_source: str | None = None  # the column that says "model" where a label is a prediction

    def __post_init__(self) -> None:
        object.__setattr__(self, "invalid", {**_ALWAYS_INVALID, **self.invalid})


_AIS_MISSING = {
    "sog": (102.3,),
    "cog": (360, 409.5),
    "heading": (511,),
    "trueheading": (511,),
    "rot": (-128,),
    "draft": (0,),
    "draught": (0,),
}
_ARGOS_ROLES = {"id": "platformid platformidno platform ptt", "time": "locdate locationdate"}
_ARGOS_INVALID = dict.fromkeys(("locquality", "locationclass"), ("z",))
_MOVEBANK_INVALID = {"visible": ("false", "f", "0"), "manuallymarkedoutlier": ("true", "t", "1")}

EXPORTS = (
    Export("trajseg", "segmentid isoutlier label source", {}, label_source="source"),
    Export(
        "Movebank",
        "timestamp locationlong locationlat",
        {
            "id": "individuallocalidentifier individualid taglocalidentifier tagid",
            "time": "timestamp",
            "lon": "locationlong",
            "lat": "locationlat",
        },
        invalid=_MOVEBANK_INVALID,
    ),
    Export("Argos", "deployid ptt date", {"id": "deployid ptt"}, invalid={"quality": ("z",)}),
    Export("Argos", "locdate msgdate", _ARGOS_ROLES, invalid=_ARGOS_INVALID),
    Export("Argos", "platformid locdate", _ARGOS_ROLES, invalid=_ARGOS_INVALID),
    Export("Argos", "platformid locationdate", _ARGOS_ROLES, invalid=_ARGOS_INVALID),
    Export(
        "MarineCadastre", "mmsi basedatetime", {"id": "mmsi", "time": "basedatetime"}, missing=_AIS_MISSING
    ),
    Export(
        "Danish AIS",
        "timestamp typeofmobile mmsi",
        {"id": "mmsi", "time": "timestamp"},
        time_format="day-first",
        missing=_AIS_MISSING,
    ),
    Export("IBTrACS", "sid isotime", {"id": "sid", "time": "isotime"}, keeps_na=True),
    Export("", "mmsi", {}, missing=_AIS_MISSING),
    Export("Argos", "lc", {}, invalid={"lc": ("z",)}),
    Export("", "", {}),
)


def recognise(columns: Sequence[str]) -> Export:
    keys = {names.key(column) for column in columns}
    return next(export for export in EXPORTS if keys.issuperset(export.signature.split()))
