// What lies under the tracks: coastlines and a grid that work offline, and a base map from the network.

import { fixes } from "./data.js";
import { byId } from "./text.js";

const [SEA, LAND, NEITHER, COAST, GRID] = ["#e6eef3", "#fafaf7", "#f1f4f6", "#c5d0d8", "#1c273312"];
const LAST_COAST_ZOOM = 9.5; // any closer, and these coarse coastlines would put boats ashore
const TILES = "https://tiles.openfreemap.org/planet";
const TILE_CREDIT = `<a href="https://openfreemap.org" target="_blank">OpenFreeMap</a>
  <a href="https://www.openmaptiles.org/" target="_blank">&copy; OpenMapTiles</a>
  Data from <a href="https://www.openstreetmap.org/copyright" target="_blank">OpenStreetMap</a>`;

/** The west edge of the world, chosen so that the map is cut where there are no fixes. */
export const WEST = (() => {
  const isUsed = new Uint8Array(360);
  for (const lon of fixes.lon) isUsed[Math.floor(lon + 180) % 360] = 1;
  let [cut, widest] = [0, 0];
  for (let degree = 0, width = 0; degree < 720; degree++) {
    width = isUsed[degree % 360] ? 0 : width + 1;
    if (width > widest) [cut, widest] = [degree + 1 - width / 2, width];
  }
  return (cut % 360) - 180 - (cut % 360 > 180 ? 360 : 0);
})();

export const wrapLon = (lon) => WEST + ((((lon - WEST) % 360) + 360) % 360);

// Web Mercator, on a world that is one unit wide.
export const worldX = (lon) => lon / 360 + 0.5;
export const worldY = (lat) =>
  0.5 - Math.atanh(Math.sin((Math.max(-85.05, Math.min(85.05, lat)) * Math.PI) / 180)) / (2 * Math.PI);

/** Where the map is: a pixel is a world position times `scale`, less `left` or `top`. */
export function viewOf(map) {
  const { x: left, y: top } = map.getPixelBounds().min;
  const { x: width, y: height } = map.getSize();
  return { scale: map.options.crs.scale(map.getZoom()), left, top, width, height };
}

/** A layer that calls `paint(context, view)` whenever the map has moved. Leaflet sizes and animates it. */
export function paintedLayer(map, pane, zIndex, paint) {
  Object.assign(map.createPane(pane).style, { zIndex, pointerEvents: "none" });
  const Painted = L.Canvas.extend({
    _draw() {
      const context = this._ctx;
      const corner = map.containerPointToLayerPoint([0, 0]);
      context.save();
      context.translate(corner.x, corner.y);
      context.lineCap = context.lineJoin = "round";
      paint(context, viewOf(map));
      context.restore();
    },
    repaint() {
      this._redrawRequest ??= L.Util.requestAnimFrame(this._redraw, this);
    },
  });
  return new Painted({ pane, padding: 0 }).addTo(map);
}

/** Rings of world positions. One that crosses 180 degrees runs on, and Antarctica is closed along the bottom. */
function readCoasts() {
  const topology = JSON.parse(byId("land").textContent);
  const [land] = topojson.feature(topology, topology.objects.land).features;
  return land.geometry.coordinates.flat().map((ring) => {
    let x = worldX(ring[0][0]);
    const points = ring.map(([lon, lat]) => [(x = worldX(lon) + Math.round(x - worldX(lon))), worldY(lat)]);
    if (Math.abs(x - points[0][0]) > 0.5) points.push([x, 1], [points[0][0], 1]);
    return { points, box: L.bounds(points) };
  });
}

function paintCoasts(context, { scale, left, top, width, height }, coasts) {
  context.beginPath();
  for (const shift of [-2, -1, 0, 1, 2]) {
    const seen = L.bounds(
      [left / scale - shift, top / scale],
      [(left + width) / scale - shift, (top + height) / scale],
    );
    for (const { points } of coasts.filter(({ box }) => box.intersects(seen))) {
      const pixels = points.map(([x, y]) => L.point((x + shift) * scale - left, y * scale - top));
      const clipped = L.PolyUtil.clipPolygon(pixels, L.bounds([-5, -5], [width + 5, height + 5]));
      [...clipped, ...clipped.slice(0, 1)].forEach(({ x, y }, i) =>
        i ? context.lineTo(x, y) : context.moveTo(x, y),
      );
    }
  }
  Object.assign(context, { fillStyle: LAND, strokeStyle: COAST, lineWidth: 1 });
  context.fill("evenodd");
  context.stroke();
}

function paintGrid(context, { scale, left, top, width, height }, bounds) {
  Object.assign(context, { font: `10.5px ${getComputedStyle(document.body).fontFamily}`, lineWidth: 1 });
  const lines = (low, high, most, sides, draw) => {
    const least = (high - low) / most;
    const step = [1, 2, 5, 10]
      .map((size) => size * 10 ** Math.floor(Math.log10(least)))
      .find((size) => size >= least);
    for (let count = Math.ceil(low / step); count * step < high; count++) {
      const degrees = +L.Util.wrapNum(count * step, [-180, 180], true).toFixed(6);
      draw(count * step, `${Math.abs(degrees)}°${degrees % 180 ? sides[+(degrees > 0)] : ""}`);
    }
  };
  const draw = (line, name, x, y) => {
    context.fillStyle = GRID;
    context.fillRect(...line);
    context.fillStyle = "#7d8b99";
    context.fillText(name, x, y);
  };
  lines(bounds.getWest(), bounds.getEast(), width / 130, "WE", (lon, name) => {
    const x = Math.round(worldX(lon) * scale - left);
    draw([x, 0, 1, height], x > 130 ? name : "", x + 4, height - 22);
  });
  lines(bounds.getSouth(), bounds.getNorth(), height / 100, "SN", (lat, name) => {
    const y = Math.round(worldY(lat) * scale - top);
    draw([0, y, width, 1], y > 90 && y < height - 30 ? name : "", 10, y - 4);
  });
}

/** A pale style for the OpenMapTiles schema, so that the colours of labels stand out. */
function baseMap(url) {
  const { CenteredTextSymbolizer, LineSymbolizer, PolygonSymbolizer, leafletLayer } = protomapsL;
  const ofClass = (classes) => classes && ((zoom, feature) => classes.includes(feature.props.class));
  const area = (dataLayer, fill, classes) => ({
    dataLayer,
    symbolizer: new PolygonSymbolizer({ fill }),
    filter: ofClass(classes),
  });
  const line = (dataLayer, color, width, classes) => ({
    dataLayer,
    symbolizer: new LineSymbolizer({ color, width }),
    filter: ofClass(classes),
  });
  const name = (classes, size) => ({
    dataLayer: "place",
    symbolizer: new CenteredTextSymbolizer({
      labelProps: ["name:en", "name"],
      font: `${size}px sans-serif`,
      fill: "#6b7885",
      stroke: LAND,
      width: 1.5,
    }),
    filter: ofClass(classes),
  });
  return leafletLayer({
    url,
    maxDataZoom: 14,
    maxZoom: 20,
    attribution: TILE_CREDIT,
    backgroundColor: LAND,
    paintRules: [
      area("landcover", "#eff3ea", ["wood", "grass", "wetland"]),
      area("landuse", "#f2f1ed", ["residential", "commercial", "industrial"]),
      area("water", SEA),
      line("waterway", "#d3e1ea", 1),
      area("building", "#e6e4df"),
      line("transportation", "#e3e1dc", 1, ["minor", "service", "track", "path", "pier", "rail"]),
      line("transportation", "#dcd9d2", 1.6, ["motorway", "trunk", "primary", "secondary", "tertiary"]),
    ],
    labelRules: [name(["city"], 12), name(["town", "island"], 11), name(["village", "suburb"], 10)],
  });
}

export function addBackdrop(map) {
  const coasts = readCoasts();
  paintedLayer(map, "backdrop", 100, (context, view) => {
    const hasCoasts = map.getZoom() <= LAST_COAST_ZOOM;
    context.fillStyle = hasCoasts ? SEA : NEITHER;
    context.fillRect(0, 0, view.width, view.height);
    if (hasCoasts) paintCoasts(context, view, coasts);
    paintGrid(context, view, map.getBounds());
  });

  const wanted = byId("show-base");
  let tiles = null;
  async function showTiles() {
    if (wanted.checked && !tiles && navigator.onLine) {
      const source = await fetch(TILES)
        .then((response) => response.json())
        .catch(() => null);
      if (source?.tiles) tiles ??= baseMap(source.tiles[0]);
    }
    wanted.checked &&= Boolean(tiles);
    if (wanted.checked) tiles.addTo(map);
    else tiles?.remove();
  }
  wanted.onchange = showTiles;
  showTiles();
}
