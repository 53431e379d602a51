"""What the file readers know of names, exports and cleaning, as an SQL function, so that queries are read alike."""

import json
from dataclasses import asdict

from trajseg_db.core.fixes import MOTION_FEATURES
from trajseg_db.readers import names, rules
from trajseg_db.readers.exports import EXPORTS

_WORDS = {
    "lon": names.LON,
    "lat": names.LAT,
    "motion_features": frozenset(MOTION_FEATURES),
    "bookkeeping_names": names.BOOKKEEPING_NAMES,
    "bookkeeping_words": names.BOOKKEEPING_WORDS,
    "objects": names.OBJECTS,
}


def vocabulary_sql() -> str:
    # Only ASCII fits every encoding that a database may have.
    words = {kind: sorted(sorted(filter(str.isascii, members)), key=len) for kind, members in _WORDS.items()}
    exports = [asdict(export) | {"signature": export.signature.split()} for export in EXPORTS]
    values = {name.lower(): value for name, value in vars(rules).items() if name.isupper()}
    known = json.dumps({**words, **values, "exports": exports}, default="{}Z".format)  # times are UTC
    return (
        "CREATE OR REPLACE FUNCTION trajseg_data.vocabulary() RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE\n"
        f"RETURN $json${known}$json$::jsonb;"
    )
