// The map: every track, the chosen one on top, and places.

import { addBackdrop, paintedLayer, viewOf, wrapLon } from "./backdrop.js";
import { fixes, fixesAround, fixesBetween, labelColour, labelNumber, report, tracks } from "./data.js";
import { describeFix } from "./describe.js";
import { draftsOf } from "./drafts.js";
import { boundsOf, mainBoundsOf, pointedAt, positionOf, stroke, trace } from "./lines.js";
import { chooseTrack, state, update, watch, windowWithin } from "./state.js";
import { byId, counted, duration, element, showTip } from "./text.js";

const INK = "#1c2733";
const map = L.map("map", { zoomSnap: 0.25, minZoom: 1, maxZoom: 20, renderer: L.canvas() });
const everyRange = tracks.map((track) => track.fixes);
const fit = (bounds) => map.fitBounds(bounds, { padding: [30, 30], maxZoom: 18, animate: false });
let pointedPlace = null;

export const placeName = (place) => place.name ?? `Place ${place.id}`;

function areaOf(place) {
  const near = (lon) => wrapLon(place.lon) + L.Util.wrapNum(lon - place.lon, [-180, 180]);
  return place.area.map((polygon) => polygon.map((ring) => ring.map(([lon, lat]) => [lat, near(lon)])));
}

export function showPlace(place) {
  fit(L.latLngBounds(areaOf(place).flat(2)).pad(1));
  scrollTo(0, 0);
}

function addPlaces() {
  const everyPlace = report.places.map((place) => {
    const style = { color: INK, weight: 1.25 };
    const radius = 2 + 5 * Math.sqrt(place.time_spent / report.places[0].time_spent || 0);
    const shapes = L.featureGroup([
      L.polygon(areaOf(place), { ...style, weight: 1, dashArray: "3 3", fillOpacity: 0.05, interactive: false }),
      L.circleMarker([place.lat, wrapLon(place.lon)], { ...style, radius, fillColor: "white", fillOpacity: 0.9 }),
    ]);
    shapes.on({ mouseover: () => (pointedPlace = place), mouseout: () => (pointedPlace = null) });
    return { place, shapes };
  });
  function show() {
    const subject = state.track.subject ?? state.track.name;
    for (const { place, shapes } of everyPlace) {
      const isWanted = byId("show-places").checked && (!state.isFocused || (place.subject ?? subject) === subject);
      if (isWanted) shapes.addTo(map);
      else shapes.remove();
    }
  }
  byId("places-switch").hidden = !everyPlace.length;
  byId("show-places").onchange = show;
  watch(["track", "isFocused"], show);
}

const windowRange = () => fixesAround(state.track, state.window);

function paintChosen(context, view) {
  if (!state.track) return;
  const shown = trace(view, [windowRange()]);
  stroke(context, shown, 4.5, "white");
  stroke(context, shown, 2.25);
  for (const { start, end, label } of draftsOf(state.track)) {
    const lines = trace(view, [fixesBetween(state.track, start, end)]);
    stroke(context, lines, 6, INK);
    stroke(context, lines, 4, labelColour(labelNumber(label)));
  }
}

function paintSelection(context, view) {
  if (!state.selection) return;
  const lines = trace(view, [[state.selection[0], state.selection[1] + 1]]);
  stroke(context, lines, 7, "#ffd60a");
  stroke(context, lines, 1.5, INK);
}

function followPointer() {
  const marker = L.marker([0, 0], { icon: L.divIcon({ className: "pointed", iconSize: [14, 14] }), interactive: false });
  watch(["pointed"], () => (state.pointed ? marker.setLatLng(positionOf(state.pointed.fix)).addTo(map) : marker.remove()));

  function point({ containerPoint, originalEvent } = {}) {
    const isFree = originalEvent && !originalEvent.buttons && !pointedPlace;
    const pointed = isFree ? pointedAt(viewOf(map), containerPoint) : null;
    update({ pointed });
    byId("map").classList.toggle("is-on-track", Boolean(pointed));
    if (pointed) showTip(originalEvent, [element("b", {}, pointed.track.name), ...describeFix(pointed)]);
    else if (!pointedPlace) showTip(null);
    else {
      const { subject, n_visits, time_spent } = pointedPlace;
      const visits = `${counted(n_visits, "visit")}, ${duration(time_spent)}`;
      showTip(originalEvent, [element("b", {}, placeName(pointedPlace)), subject ?? "", visits]);
    }
  }
  map.on({ mousemove: point, mouseout: () => point() });
  map.on("click", ({ containerPoint }) => {
    const pointed = pointedAt(viewOf(map), containerPoint);
    if (pointedPlace) return showPlace(pointedPlace);
    if (!pointed) return;
    if (pointed.track !== state.track) return chooseTrack(pointed.track, { pointed });
    const shift = fixes.time[pointed.fix] - (state.window[0] + state.window[1]) / 2;
    update({ isFocused: true, pointed, window: windowWithin(state.window.map((time) => time + shift)) });
  });
}

export function startMap() {
  fit(mainBoundsOf(everyRange));
  map.attributionControl.setPrefix('<a href="https://leafletjs.com" target="_blank">Leaflet</a> | Natural Earth');
  L.control.scale({ imperial: false }).addTo(map);
  addBackdrop(map);
  const everything = paintedLayer(map, "everything", 300, (context, view) => stroke(context, trace(view, everyRange), 1.25));
  const chosen = paintedLayer(map, "chosen", 310, paintChosen);
  const selection = paintedLayer(map, "selection", 320, paintSelection);
  addPlaces();
  followPointer();

  new ResizeObserver(() => map.invalidateSize({ pan: false })).observe(byId("map"));
  byId("show-all").onclick = () => {
    update({ isFocused: false });
    fit(boundsOf(everyRange));
  };
  watch(["hiddenLabels"], () => everything.repaint());
  watch(["hiddenLabels", "window", "isFocused", "drafts"], () => chosen.repaint());
  watch(["selection"], () => selection.repaint());
  watch(["isFocused"], () => byId("map").classList.toggle("is-focused", state.isFocused));

  // The map follows the timeline once that has come to rest, unless the move began on the map.
  let timer;
  watch(["window"], (changes) => {
    clearTimeout(timer);
    if (!state.isFocused || changes.pointed) return;
    const follow = () => fit(mainBoundsOf([windowRange()]));
    if (changes.track) follow();
    else timer = setTimeout(follow, 200);
  });
}
