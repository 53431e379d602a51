"""The project file: the layers with their sources, a base map, the first view and the time slider."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote
from xml.etree.ElementTree import Element

from psycopg import sql

from trajseg_db.db.connection import Connection
from trajseg_db.db.datasets import dataset_id
from trajseg_db.errors import InputError
from trajseg_db.outputs.colours import label_colours
from trajseg_db.outputs.files import StrPath, has_content, replacing, target
from trajseg_db.outputs.qgis.elements import QGIS_VERSION, crs, element, texts, to_text
from trajseg_db.outputs.qgis.framing import WEB_MERCATOR, Box, Framing, frame
from trajseg_db.outputs.qgis.layers import LAYERS, Layer, style, view_columns

OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
# In a database with more, QGIS is told to trust the stored extents and the planner's estimates of row counts.
MOST_FIXES_COUNTED = 2_000_000
# QGIS drops comments when it saves, so a file that has this one holds no work of the user's.
_MARK = b"<!-- Written by trajseg qgis, which replaces this file until QGIS has saved it. -->"
# Listed one by one, so that no secret can get into the file.
_CONNECTION_KEYS = ("service", "sslmode", "sslrootcert", "sslcert", "sslkey")


def _quoted(value: object) -> str:
    return "'{}'".format(str(value).replace("\\", "\\\\").replace("'", "\\'"))


def _server(connection: Connection) -> str:
    """With what the environment supplied, which QGIS may not share."""
    info = connection.driver.info
    given = {key: value for key, value in info.get_parameters().items() if key in _CONNECTION_KEYS}
    found = {"dbname": info.dbname, "host": info.host, "port": info.port, "user": info.user}
    return " ".join(f"{key}={_quoted(value)}" for key, value in (found | given).items())


def _corners(box: Box) -> dict[str, float]:
    return dict(zip(("xmin", "ymin", "xmax", "ymax"), map(float, box), strict=True))


def _data_layer(
    connection: Connection, dataset: str, layer: Layer, colours: Mapping[str, str], framing: Framing
) -> Element:
    condition = " AND ".join(filter(None, (f'"dataset" = {sql.quote(dataset)}', layer.condition)))
    # Told the key and the type, QGIS opens a layer without reading it.
    source = (
        f"{_server(connection)} key='id' checkPrimaryKeyUnicity='0' srid=4326 type={layer.geometry_type}"
        f' table="trajseg"."{layer.view}" (geom) sql={condition}'
    )
    styled = style(layer, view_columns(connection, layer.view), colours)
    made = element(
        "maplayer",
        *texts(id=f"trajseg_{layer.view}", layername=layer.title, datasource=source, provider="postgres"),
        element("extent", *texts(**_corners(framing.extent))),
        element("srs", crs(4326)),
        *styled,
        type="vector",
        **styled.attrib,
    )
    if scale := framing.scales.get(layer.view):
        made.attrib |= {"hasScaleBasedVisibilityFlag": "1", "minScale": f"{scale:.0f}", "maxScale": "0"}
    return made


def _base_layer(url: str) -> Element:
    """Faded, so that the colours on the map are those of the labels."""
    source = f"type=xyz&url={quote(url, safe=':/')}&zmin=0&zmax=19"
    title = "Base map © OpenStreetMap contributors" if url == OPENSTREETMAP else "Base map"
    return element(
        "maplayer",
        *texts(id="trajseg_base_map", layername=title, datasource=source, provider="wms"),
        element("srs", crs(WEB_MERCATOR)),
        element(
            "pipe",
            element("rasterrenderer", type="singlebandcolordata", band=1, opacity=0.6),
            element("huesaturation", saturation=-50),
            element("rasterresampler", zoomedInResampler="bilinear", zoomedOutResampler="bilinear"),
        ),
        type="raster",
    )


def _tree_entry(layer: Element, is_shown: bool) -> Element:
    layer_id, name = layer.findtext("id"), layer.findtext("layername")
    checked = "Qt::Checked" if is_shown else "Qt::Unchecked"
    shows_legend = layer_id == "trajseg_segments"
    return element("layer-tree-layer", id=layer_id, name=name, checked=checked, expanded=shows_legend)


def _project(connection: Connection, dataset: str, base_map: str | None) -> Element:
    colours, framing = label_colours(connection, dataset), frame(connection, dataset)
    layers = [_data_layer(connection, dataset, layer, colours, framing) for layer in LAYERS]
    tree = [_tree_entry(made, layer.is_shown) for made, layer in zip(layers, LAYERS, strict=True)]
    if base_map:
        layers.append(_base_layer(base_map))
        tree.append(_tree_entry(layers[-1], is_shown=True))
    start, end = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (framing.start, framing.end))
    n_stored = connection.value("SELECT sum(n_points) FROM trajseg.datasets")
    return element(
        "qgis",
        element("title", dataset),
        element("trust", active=n_stored > MOST_FIXES_COUNTED),
        element("projectCrs", crs(framing.epsg)),
        element("layer-tree-group", *tree),
        element(
            "mapcanvas",
            element("units", "meters"),
            element("extent", *texts(**_corners(framing.window))),
            element("destinationsrs", crs(framing.epsg)),
            name="theMapCanvas",
        ),
        element("projectlayers", *layers),
        element(
            "properties",
            element("SpatialRefSys", element("ProjectionsEnabled", 1, type="int")),
            element("Measure", element("Ellipsoid", "EPSG:7030", type="QString")),
        ),
        element(
            "ProjectViewSettings", element("DefaultViewExtent", crs(framing.epsg), **_corners(framing.window))
        ),
        element(
            "ProjectTimeSettings",
            element("TemporalRange", *texts(start=start, end=end)),
            timeStep=framing.step.number,
            timeStepUnit=framing.step.unit,
            frameRate=2,
        ),
        version=QGIS_VERSION,
        projectname=dataset,
    )


def _is_untouched(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return _MARK in path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return any(_MARK in archive.read(name) for name in archive.namelist() if name.endswith(".qgs"))


def write_project(
    connection: Connection,
    dataset: str,
    path: StrPath | None = None,
    base_map: str | None = OPENSTREETMAP,
    overwrite: bool = False,
) -> Path:
    """Write the project, by default to DATASET.qgz, and return its path. It only reads the database.

    `base_map` is the URL of XYZ tiles. A project that QGIS has saved is replaced only with `overwrite`.
    """
    dataset_id(connection, dataset)
    path = target(path, dataset, ".qgz")
    if path.suffix.lower() not in (".qgz", ".qgs"):
        raise InputError(f"A project's name must end in .qgz or .qgs, and {path.name} does not.")
    if base_map and not ("{x}" in base_map and "{z}" in base_map):
        raise InputError(f"The base map must be a URL of tiles, such as {OPENSTREETMAP}.")
    if has_content(path) and not overwrite and not _is_untouched(path):
        raise InputError(
            f"{path} has been saved by QGIS, and may hold your own styles and layers. "
            "It already shows the latest results. For a new one, choose another name or add --overwrite."
        )
    with replacing(path) as draft:
        content = to_text(_project(connection, dataset, base_map)).encode() + b"\n" + _MARK + b"\n"
        if path.suffix.lower() == ".qgs":
            draft.write_bytes(content)
        else:
            with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(f"{path.stem}.qgs", content)
    return path
