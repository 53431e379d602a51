"""How features are drawn: symbols, renderers and text labels. Sizes are in millimetres."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from trajseg_db.outputs.colours import PALETTE, UNLABELLED
from trajseg_db.outputs.qgis.elements import element, options

_EXPRESSION = 3  # QGIS's number for this type of property
INK, PAPER = "#222222", "#FFFFFF"
# For each type of symbol: its class in QGIS, and the setting and the property that hold its colour.
_KINDS = {
    "line": ("SimpleLine", "line_color", "outlineColor"),
    "marker": ("SimpleMarker", "color", "fillColor"),
    "fill": ("SimpleFill", "color", "fillColor"),
}


def rgba(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"{red},{green},{blue},255"


@dataclass(frozen=True)
class Symbol:
    kind: str
    settings: Mapping[str, object]
    opacity: float = 1.0
    computed: Mapping[str, str] = field(default_factory=dict)  # QGIS expressions, by property
    overlays: tuple["Symbol", ...] = ()  # drawn on top, in the same colour

    def drawn(self, name: int, colour: str, colour_expression: str | None = None) -> Element:
        layers = (part._layer(colour, colour_expression) for part in (self, *self.overlays))
        return element("symbol", *layers, type=self.kind, name=name, alpha=self.opacity)

    def _layer(self, colour: str, colour_expression: str | None) -> Element:
        qgis_class, colour_setting, colour_property = _KINDS[self.kind]
        expressions = {**self.computed, colour_property: colour_expression}
        active = {"active": True, "type": _EXPRESSION}
        properties = {key: active | {"expression": text} for key, text in expressions.items() if text}
        settings = {key: str(value) for key, value in self.settings.items()} | {colour_setting: rgba(colour)}
        return element(
            "layer",
            options(settings),
            element("data_defined_properties", options({"type": "collection", "properties": properties})),
            **{"class": qgis_class},
        )


def line(width: float, opacity: float = 1.0, style: str = "solid") -> Symbol:
    join = "round" if width > 1 else "bevel"  # which draws faster, and on a thin line looks the same
    settings = {"line_width": width, "line_style": style, "capstyle": "round", "joinstyle": join}
    return Symbol("line", settings, opacity)


def dot(size: float, /, **computed: str) -> Symbol:
    """With no outline, which would change the colour of dots that overlap."""
    return Symbol("marker", {"name": "circle", "size": size, "outline_style": "no"}, computed=computed)


def marker(shape: str, size: float, outline: str, outline_width: float, /, **computed: str) -> Symbol:
    settings = {"name": shape, "size": size, "outline_color": rgba(outline), "outline_width": outline_width}
    return Symbol("marker", settings, computed=computed)


def area(opacity: float) -> Symbol:
    return Symbol("fill", {"outline_color": rgba(INK), "outline_width": 0.3}, opacity)


def single_colour(symbol: Symbol, colour: str) -> Element:
    return element("renderer-v2", element("symbols", symbol.drawn(0, colour)), type="singleSymbol")


def by_label(symbol: Symbol, colours: Mapping[str, str]) -> Element:
    """A last category draws every other row: grey with no label, else in a spare colour that its label picks."""
    spare = [colour for colour in PALETTE if colour not in colours.values()] or PALETTE
    # QGIS has no hash that gives a number, so two characters of the label's MD5 make one.
    pick = f"""(ascii(md5("label")) + 7 * ascii(right(md5("label"), 1))) % {len(spare)}"""
    other_colour = f"""if("label" IS NULL, '{UNLABELLED}', array({", ".join(map(repr, spare))})[{pick}])"""
    categories = (
        element("category", value=label, label=label or "(no label, or a new one)", symbol=i, render="true")
        for i, label in enumerate([*colours, ""])
    )
    symbols = [symbol.drawn(number, colour) for number, colour in enumerate(colours.values())]
    return element(
        "renderer-v2",
        element("categories", *categories),
        element("symbols", *symbols, symbol.drawn(len(colours), UNLABELLED, other_colour)),
        type="categorizedSymbol",
        attr="label",
    )


def text_labels(column: str, is_line: bool) -> Element:
    halo = element("text-buffer", bufferDraw=True, bufferSize=0.8, bufferColor=rgba(PAPER))
    text = element("text-style", halo, fieldName=column, fontSize=10, fontWeight=75, textColor=rgba(INK))
    horizontal, around_point = {"placement": 4, "dist": 0}, {"placement": 6, "dist": 2}  # QGIS's numbers
    placement = element("placement", **(horizontal if is_line else around_point))
    settings = element("settings", text, placement, element("rendering", drawLabels=True))
    return element("labeling", settings, type="simple")
