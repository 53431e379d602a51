"""What the file readers know of column names and exports, as an SQL function, so that queries are read alike."""

import json

from trajseg_db.readers import names
from trajseg_db.readers.exports import EXPORTS

_WORDS = {
    "angles": names.ANGLES,
    "not_angles": names.NOT_ANGLES,
    "bookkeeping_names": names.BOOKKEEPING_NAMES,
    "bookkeeping_words": names.BOOKKEEPING_WORDS,
    "objects": names.OBJECTS,
}


def vocabulary_sql() -> str:
    # Only ASCII fits every encoding that a database may have.
    words = {kind: sorted(filter(str.isascii, members)) for kind, members in _WORDS.items()}
    exports = [
        {"signature": export.signature.split(), "missing": export.missing, "invalid": export.invalid}
        for export in EXPORTS
    ]
    return (
        "CREATE OR REPLACE FUNCTION trajseg_data.vocabulary() RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE\n"
        f"RETURN $json${json.dumps({**words, 'exports': exports})}$json$::jsonb;"
    )
