"""What a user can say about a source."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the flag of the same name. None leaves the choice to the reader."""

    id: str | None = None  # "none" makes each file one trajectory
    subject: str | None = None
    time: str | None = None  # "DATE,CLOCK" for two columns
    lon: str | None = None
    lat: str | None = None
    label: str | None = None  # "none" takes no labels
    start: str | None = None  # start and end are the columns of a file of intervals
    end: str | None = None
    crs: str | None = None
    timezone: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    layer: str | None = None  # of a GeoPackage, or the sheet of a workbook

    @property
    def columns(self) -> list[str]:
        """The column names that were given."""
        given = (self.id, self.subject, self.time, self.lon, self.lat, self.label, self.start, self.end)
        return [name for name in given if name]


def dataset_for(path: Path) -> str:
    """The name of a dataset for which the user gave none."""
    return Path(path.resolve().name.removesuffix(".gz")).stem
