// Places on the map: a dot as large as the time spent there, and the outline of the place.

import { wrapLon } from "./backdrop.js";
import { report } from "./data.js";
import { state, watch } from "./state.js";
import { byId, counted, duration, element } from "./text.js";

const LEAST_PIXELS_APART = 18;

export const placeName = (place) => place.name ?? `Place ${place.id}`;

export function describePlace(place) {
  const visits = `${counted(place.n_visits, "visit")}, ${duration(place.time_spent)}`;
  return [element("b", {}, placeName(place)), place.subject ?? "", visits];
}

export function outlineOf(place) {
  const near = (lon) => wrapLon(place.lon) + L.Util.wrapNum(lon - place.lon, [-180, 180]);
  return place.area.map((polygon) => polygon.map((ring) => ring.map(([lon, lat]) => [lat, near(lon)])));
}

let shown = []; // each has a place and its pixel

export const placeAt = (pixel) => shown.find((dot) => dot.pixel.distanceTo(pixel) < 8)?.place;

/** A place gives way to a larger one close by, so more appear as the map is zoomed in. */
function choosePlaces(map) {
  const subject = state.track.subject ?? state.track.name;
  const view = L.bounds([0, 0], map.getSize()).pad(0.5);
  shown = [];
  for (const place of byId("show-places").checked ? report.places : []) {
    if (state.isFocused && (place.subject ?? subject) !== subject) continue;
    const pixel = map.latLngToContainerPoint([place.lat, wrapLon(place.lon)]);
    const isCrowded = () => shown.some((dot) => dot.pixel.distanceTo(pixel) < LEAST_PIXELS_APART);
    if (view.contains(pixel) && !isCrowded()) shown.push({ place, pixel });
  }
}

export function addPlaces(map) {
  const layer = L.layerGroup().addTo(map);
  const style = { color: "#1c2733", weight: 1.25, interactive: false };
  function show() {
    if (!state.track) return;
    choosePlaces(map);
    layer.clearLayers();
    for (const { place } of shown) {
      const radius = 2 + 4.5 * Math.sqrt(place.time_spent / report.places[0].time_spent || 0);
      const centre = [place.lat, wrapLon(place.lon)];
      L.polygon(outlineOf(place), { ...style, weight: 1, dashArray: "3 3", fillOpacity: 0.05 }).addTo(layer);
      L.circleMarker(centre, { ...style, radius, fillColor: "white", fillOpacity: 1 }).addTo(layer);
    }
  }
  byId("places-switch").hidden = !report.places.length;
  byId("show-places").onchange = show;
  map.on("moveend", show);
  watch(["isFocused"], show);
}
