"""Labels that differ only in case or spacing are one label, also where there is no database to say so."""

import unicodedata
from collections import Counter
from collections.abc import Mapping

from trajseg_db.errors import InputError
from trajseg_db.readers.rules import LONGEST_LABEL, MOST_LABELS


def label_key(label: str) -> str:
    return "".join(unicodedata.normalize("NFKC", label).lower().split())


def spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """For each label as written, the commonest way of writing it."""
    tidy: Counter[str] = Counter()
    for label, count in counts.items():
        tidy[" ".join(unicodedata.normalize("NFC", label).split())] += count
    commonest = {label_key(label): label for label in sorted(tidy, key=lambda label: (tidy[label], label))}
    if len(commonest) > MOST_LABELS or any(len(label) > LONGEST_LABEL for label in tidy):
        raise InputError(
            f"there are more than {MOST_LABELS} labels, or one of over {LONGEST_LABEL} characters. "
            "Name the column of labels with --label COLUMN, or pass --label none."
        )
    return {label: commonest[label_key(label)] for label in counts}
