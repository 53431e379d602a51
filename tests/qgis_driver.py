"""Does in real QGIS what a user would. Debian's Python runs this; tests/headless_qgis.py sends it calls."""

import json
import sys
import time
from collections import Counter

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsDataSourceUri,
    QgsDateTimeRange,
    QgsLineSymbol,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsRenderContext,
    QgsSingleSymbolRenderer,
    QgsSymbolLayerUtils,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QDateTime, QSize, Qt
from qgis.PyQt.QtGui import QImage

application = QgsApplication([], True)
application.initQgis()
project = QgsProject.instance()
warnings = []
application.messageLog().messageReceived.connect(
    lambda text, tag, level: warnings.append(text) if level in (Qgis.Warning, Qgis.Critical) else None
)
canvas = QgsMapCanvas()
canvas.setObjectName("theMapCanvas")  # by which it finds its view in a project
canvas.freeze()


def layer(name):
    return project.mapLayersByName(name)[0]


def describe(found):
    if not (isinstance(found, QgsVectorLayer) and found.isValid()):
        return {"is_valid": found.isValid()}
    form = found.editFormConfig()
    return {
        "is_valid": True,
        "legend": {
            item.label(): item.symbol().color().name().upper()
            for item in found.renderer().legendSymbolItems()
        },
        "editable": [field.name() for i, field in enumerate(found.fields()) if not form.readOnly(i)],
    }


def open_project(path):
    warnings.clear()
    assert project.read(path), project.error()
    return {name: describe(layer(name)) for name in (found.name() for found in project.mapLayers().values())}


def save_project():
    assert project.write()


def logged_warnings():
    application.processEvents()
    return warnings


def count(name):
    """As the layer panel and the attribute table's title show it."""
    return layer(name).featureCount()


def legend_pixels(name):
    """How many pixels the first symbol of the legend covers."""
    item = layer(name).renderer().legendSymbolItems()[0]
    context = QgsRenderContext()
    context.setScaleFactor(10)
    image = QgsSymbolLayerUtils.symbolPreviewPixmap(item.symbol(), QSize(40, 40), 0, context).toImage()
    return sum(image.pixelColor(x, y).alpha() > 127 for x in range(40) for y in range(40))


def values(name, field):
    return [feature[field] or None for feature in layer(name).getFeatures()]


def time_range():
    during = project.timeSettings().temporalRange()
    return [instant.toUTC().toString(Qt.ISODate) for instant in (during.begin(), during.end())]


def seconds_to_open(name):
    original, started = layer(name), time.perf_counter()
    options = QgsVectorLayer.LayerOptions(loadDefaultStyle=False)
    assert QgsVectorLayer(original.source(), name, "postgres", options).isValid()
    return time.perf_counter() - started


def _window(centre, width_m):
    if centre is None:
        return canvas.extent()
    to_map = QgsCoordinateTransform(QgsCoordinateReferenceSystem("EPSG:4326"), project.crs(), project)
    return QgsRectangle.fromCenterAndSize(to_map.transform(QgsPointXY(*centre)), width_m, 0.7 * width_m)


def render(path=None, names=None, centre=None, width_m=None, during=None, smooth=False):
    """The map as it opens, or a window of it. Returns the seconds taken and how many pixels have each colour."""
    settings = QgsMapSettings()
    settings.setLayers([layer(name) for name in names] if names else project.layerTreeRoot().checkedLayers())
    settings.setDestinationCrs(project.crs())
    settings.setOutputSize(QSize(1000, 700))
    settings.setExtent(_window(centre, width_m))
    settings.setFlag(QgsMapSettings.Antialiasing, smooth)
    if during:
        settings.setIsTemporal(True)
        settings.setTemporalRange(QgsDateTimeRange(*(QDateTime.fromString(at, Qt.ISODate) for at in during)))
    job, started = QgsMapRendererSequentialJob(settings), time.perf_counter()
    job.start()
    while job.isActive():
        application.processEvents()
        time.sleep(0.002)
    seconds, image = time.perf_counter() - started, job.renderedImage()
    assert not job.errors(), [error.message for error in job.errors()]
    if path:
        image.save(path)
    pixels = Counter(memoryview(image.constBits().asstring(image.sizeInBytes())).cast("I"))
    return {
        "seconds": seconds,
        "pixels": {f"#{argb & 0xFFFFFF:06X}": n for argb, n in pixels.most_common(50)},
    }


def edit(name, selection, field, value):
    """Select by expression, set a field and save. Returns QGIS's complaints, and the seconds that saving took."""
    edited = layer(name)
    edited.selectByExpression(selection)
    assert edited.selectedFeatureCount() and edited.startEditing()
    column = edited.fields().indexOf(field)
    for feature in edited.getSelectedFeatures():
        edited.changeAttributeValue(feature.id(), column, value, feature[column])
    selected, started = edited.selectedFeatureCount(), time.perf_counter()
    complaints = [] if edited.commitChanges() else edited.commitErrors()
    seconds = time.perf_counter() - started
    edited.rollBack()
    edited.removeSelection()
    return {"complaints": complaints, "seconds": seconds, "selected": selected}


def add_from_browser(name, saved_colour=None):
    """The same view with no filter and the database's default style, which can then be replaced by one colour."""
    source = QgsDataSourceUri(layer(name).source())
    source.setSql("")
    added = QgsVectorLayer(source.uri(), name, "postgres")
    if saved_colour:
        added.setRenderer(QgsSingleSymbolRenderer(QgsLineSymbol.createSimple({"color": saved_colour})))
        assert not added.saveStyleToDatabase("mine", "", True, "")
    return describe(added)


def save_black_tile(path):
    tile = QImage(256, 256, QImage.Format_RGB32)
    tile.fill(Qt.black)
    assert tile.save(path)


for line in sys.stdin:
    function, arguments, keywords = json.loads(line)
    print(json.dumps(globals()[function](*arguments, **keywords)), flush=True)
