"""One HTML file with a map, timelines to label on, and totals. It works offline."""

from collections.abc import Sequence
from pathlib import Path

from trajseg_db.db.session import Session
from trajseg_db.errors import InputError
from trajseg_db.outputs.files import StrPath, replacing, target
from trajseg_db.outputs.report import contents, page
from trajseg_db.outputs.report.sampling import read_sample

MOST_BYTES = 14_500_000  # fixes are thinned until the page fits


def write_report(
    session: Session, dataset: str, path: StrPath | None = None, trajectories: Sequence[str] = ()
) -> Path:
    """Write the report, by default to DATASET-report.html, and return its path. It only reads the database.

    With `trajectories`, the map and timelines hold only the trajectories or subjects of those names.
    """
    file = target(path, dataset, "-report.html")
    if file.exists() and file.suffix.lower() not in (".html", ".htm"):  # it may be the tracks, by a slip
        raise InputError(f"{file} exists and is not an HTML file, so it is left alone. Choose another name.")
    with replacing(file) as draft:
        draft.write_bytes(_render(session, dataset, trajectories))
    return file


def _render(session: Session, dataset: str, trajectories: Sequence[str]) -> bytes:
    chosen = contents.choose_trajectories(session, dataset, trajectories)
    facts = contents.read_facts(session, dataset, chosen)
    sample = read_sample(session, chosen)
    while len(html := page.render(facts | {"fixes": sample.packed()})) > MOST_BYTES and sample.can_be_thinned:
        sample = sample.thinned(2)
    return html
