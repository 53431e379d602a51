"""Values that the readers of files and of queries share. SQL gets them through db/vocabulary.py."""

from datetime import datetime

EARLIEST, LATEST = datetime(1600, 1, 1), datetime(2200, 1, 1)
MOST_LABELS, LONGEST_LABEL = 100, 200

BLANKS = ["", "-", "--", "?", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NAN", "NaT", "<NA>", r"\N"]
BLANKS += ["NULL", "null", "Null"]
NOT_AVAILABLE = (-999.0, -9999.0, -99999.0)
AIS_NO_LONGITUDE = 181
