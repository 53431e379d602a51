"""What can be done with one dataset. Each method calls the operation that the command of its name does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from trajseg_db.db.connection import Connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.db.segmentations import Segmentation, require_segmentation
from trajseg_db.errors import InputError
from trajseg_db.operations import manage, places, refresh
from trajseg_db.operations.learning import evaluate, suggest, train
from trajseg_db.operations.learning.options import Options, feature_list
from trajseg_db.operations.places import PlaceOptions, Places
from trajseg_db.operations.segmenting import segment
from trajseg_db.operations.segmenting.segment import Segmented
from trajseg_db.readers.options import ReadOptions

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

    from trajseg_db.operations.loading.importing import Imported
    from trajseg_db.operations.loading.label import Labelled


def as_sources(source: Any) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("The list of sources is empty.")
    return sources


def _options(features: Sequence[str], ignore: Sequence[str], settings: Mapping[str, object]) -> Options:
    return Options(feature_list(features), feature_list(ignore), dict(settings))


@dataclass(frozen=True)
class Dataset:
    connection: Connection = field(repr=False)
    name: str
    # The account of the load that returned this.
    imported: "Imported | None" = field(default=None, repr=False)

    def label(
        self,
        trajectory: str,
        start: datetime | str,
        end: datetime | str,
        label: str,
        *,
        timezone: str | None = None,
    ) -> "Labelled":
        """Make one range an example, both ends included. Times with no zone are in `timezone`, else UTC."""
        from trajseg_db.operations.loading.label import label_range

        options = ReadOptions(timezone=timezone)
        text = "" if label is None else str(label)
        return label_range(self.connection, self.name, str(trajectory), start, end, text, options)

    def label_intervals(
        self, source: Any = None, *, otherwise: str | None = None, **options: str
    ) -> "Labelled":
        """Take examples from a file or frame of trajectory, start, end and label, as `trajseg label` does."""
        from trajseg_db.operations.loading.label import label_intervals

        sources = [] if source is None else as_sources(source)
        return label_intervals(self.connection, self.name, sources, ReadOptions(**options), otherwise)

    def train(
        self,
        method: str | None = None,
        *,
        name: str | None = None,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        **settings: object,
    ) -> Segmentation:
        """Fit a model anew. The result's `summary` has what it chose, and its estimated accuracy."""
        return train.train(self.connection, self.name, method, name, _options(features, ignore, settings))

    def segment(
        self,
        method: str | None = None,
        *,
        name: str | None = None,
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        model: str | None = None,
        **settings: object,
    ) -> Segmented:
        """Cut every trajectory, learning first if need be. With no method or name, the result becomes current."""
        options = _options(features, ignore, settings)
        result = segment.segment(self.connection, self.name, method, name, options, model)
        result.raise_failures()
        return result

    def evaluate(
        self,
        *methods: str | Sequence[str],
        features: Sequence[str] = (),
        ignore: Sequence[str] = (),
        **settings: object,
    ) -> list[dict[str, Any]]:
        """Scores by cross-validation over the labelled trajectories, as `trajseg evaluate --json` gives them."""
        names = [name for given in methods for name in ([given] if isinstance(given, str) else given)]
        return evaluate.evaluate(self.connection, self.name, names, _options(features, ignore, settings))

    def suggest(self, count: int = 10) -> "GeoDataFrame":
        """The stretches most worth labelling next."""
        suggest.suggest(self.connection, self.name, count)
        return self.read("suggestions")

    def find_places(self, method: str | None = None, /, **options: Unpack[PlaceOptions]) -> Places:
        """Cluster stays (the default), slow fixes, all fixes, or the fixes with one label."""
        options.setdefault("method", method)
        return places.find_places(self.connection, self.name, **options)

    def refresh(self) -> Segmented | None:
        """Bring the current segmentation and the places up to date. None if there are no points yet."""
        result = refresh.refresh(self.connection, self.name)
        if result:
            result.raise_failures()
        return result

    def use(self, segmentation: str | None = None, *, pin: bool | None = None) -> Segmentation:
        """Make a segmentation the current one. With `pin`, new examples do not retrain it."""
        return manage.use(self.connection, self.name, segmentation, pin)

    def drop(self, segmentation: str | None = None) -> None:
        """Delete the dataset with its examples and results, or only one segmentation."""
        manage.drop(self.connection, self.name, segmentation)

    def read(self, view: str) -> "DataFrame":
        """This dataset's rows of a view in schema trajseg; a GeoDataFrame if the view has a geometry."""
        from trajseg_db.api.geoframes import read_frame

        return read_frame(self.connection, view, self.name)

    def points(self) -> "GeoDataFrame":
        """Each fix, with its source's further columns and its segment's id and label."""
        return self.read("labelled_points")

    def segments(self, segmentation: str | None = None) -> "GeoDataFrame":
        """Those of the current segmentation, or of a named one."""
        from trajseg_db.api.geoframes import read_frame

        if segmentation is None:
            return self.read("segments")
        require_segmentation(self.connection, dataset_id(self.connection, self.name), segmentation)
        return read_frame(self.connection, "all_segments", self.name, segmentation)

    def places(self) -> "GeoDataFrame":
        return self.read("places")

    def visits(self) -> "GeoDataFrame":
        return self.read("visits")

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the HTML report, by default as DATASET-report.html in the working folder."""
        from trajseg_db.outputs.report import write_report

        return write_report(self.connection, self.name, path)

    def qgis(self, path: str | PathLike[str] | None = None, *, overwrite: bool = False) -> Path:
        """Write a QGIS project, by default as DATASET.qgz in the working folder."""
        from trajseg_db.outputs.qgis import store_default_styles, write_project

        written = write_project(self.connection, self.name, path, overwrite=overwrite)
        store_default_styles(self.connection, self.name)
        return written

    def export(self, path: str | PathLike[str], *layers: str, overwrite: bool = False) -> Path:
        """Write layers such as "segments" or "points", in the format that the file's name ends in."""
        from trajseg_db.outputs.export import export

        export(self.connection, self.name, path, layers, overwrite)
        return Path(path).expanduser()
