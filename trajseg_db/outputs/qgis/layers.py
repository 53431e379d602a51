"""The views that are shown on a map, and the style of each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from trajseg_db.db.session import Session
from trajseg_db.outputs.qgis import symbols
from trajseg_db.outputs.qgis.elements import element
from trajseg_db.outputs.qgis.symbols import INK, PAPER, Symbol, area, dot, line, marker

_DOUBLE = 6  # Qt's number for the type
_SPAN = ("started_at", "ended_at")


@dataclass(frozen=True)
class Layer:
    title: str
    view: str
    symbol: Symbol
    colour: str | None = None  # None for that of the label
    times: tuple[str, ...] = ()  # the column of an instant, or those of a start and an end
    editable: str | None = None
    text: str | None = None  # the column that is written on the map
    is_shown: bool = True
    condition: str | None = None

    @property
    def geometry_type(self) -> str:
        return {"marker": "Point", "line": "MultiLineString", "fill": "MultiPolygon"}[self.symbol.kind]


_PLACE = marker("circle", 2.6, INK, 0.45, size='min(6, 1.8 + 0.7 * log10(1 + "n_visits"))')
_VISIT = marker("circle", 4, PAPER, 0.3)
_LANDMARK = marker("diamond", 3, INK, 0.2)
# A marker with computed properties is slow to draw, so only outliers and examples get one, over the plain dot.
_OUTLIER_OR_EXAMPLE = dot(
    1.4,
    enabled=""" "is_outlier" OR "source" IS 'example' """,
    name="""if("is_outlier", 'star', 'square')""",
    size="""if("is_outlier", 2.8, 1.4)""",
)
_FIX = replace(dot(1.4), overlays=(_OUTLIER_OR_EXAMPLE,))

# From the top of the map down.
LAYERS = (
    Layer("Places", "places", _PLACE, PAPER, editable="name", text="name"),
    Layer("Visits", "visits", _VISIT, INK, times=("arrived_at", "left_at"), is_shown=False),
    Layer("Segment landmarks", "segment_landmarks", _LANDMARK, times=("time",), is_shown=False),
    Layer("Semantic landmarks", "semantic_landmarks", line(1.6), is_shown=False, condition="is_current"),
    Layer("Points", "labelled_points", _FIX, times=("time",), editable="label"),
    Layer("Segments", "segments", line(0.45), times=_SPAN, editable="label"),
    Layer("Suggestions", "suggestions", line(3.2, opacity=0.67), "#F0E442", times=_SPAN, text="rank"),
    Layer("Gaps", "gaps", line(0.2, style="dot"), "#777777", times=_SPAN, is_shown=False),
    Layer("Place areas", "place_areas", area(opacity=0.2), "#777777", editable="name"),
)


def view_columns(session: Session, view: str) -> list[str]:
    columns: list[str] = session.value(
        "SELECT array_agg(attname::text ORDER BY attnum) FROM pg_attribute"
        " WHERE attrelid = %(view)s::text::regclass AND attname <> 'geom'",
        view=f"trajseg.{view}",
    )
    return columns


def style(layer: Layer, columns: list[str], colours: Mapping[str, str]) -> Element:
    """As a style file has it. A project's layer has the same attributes and children."""
    fields = (element("field", name=name, editable=name == layer.editable) for name in columns)
    styled = element(
        "qgis",
        symbols.single_colour(layer.symbol, layer.colour)
        if layer.colour
        else symbols.by_label(layer.symbol, colours),
        element("editable", *fields),
        element("previewExpression", f'"{layer.editable or layer.text or columns[0]}"'),
        labelsEnabled=layer.text is not None,
        readOnly=layer.editable is None,
    )
    if layer.text:
        styled.append(symbols.text_labels(layer.text, layer.symbol.kind == "line"))
    if layer.times:
        # QGIS's modes 1 and 2 are an instant, and a start and an end.
        mode, start, end = len(layer.times), layer.times[0], layer.times[-1]
        styled.append(element("temporal", enabled=True, mode=mode, startField=start, endField=end))
    if len(layer.times) == 2:  # QGIS leaves out columns of type interval
        minutes = 'minute("{1}" - "{0}")'.format(*layer.times)
        field = element("field", name="elapsed_min", expression=minutes, type=_DOUBLE, typeName="double")
        styled.append(element("expressionfields", field))
    return styled
