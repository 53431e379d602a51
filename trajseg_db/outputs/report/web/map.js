// The map: every track, the chosen one on top, and places.

import { addBackdrop, paintedLayer, viewOf } from "./backdrop.js";
import { fixes, fixesAround, fixesBetween, labelColour, labelNumber, nearestFix } from "./data.js";
import { segments, stepLabels, tracks } from "./data.js";
import { describeFix } from "./describe.js";
import { draftsOf } from "./drafts.js";
import { boundsOf, mainBoundsOf, pointedAt, positionOf, stroke, trace } from "./lines.js";
import { addPlaces, describePlace, outlineOf, placeAt } from "./places.js";
import { chooseTrack, state, update, watch, windowWithin } from "./state.js";
import { byId, element, showTip } from "./text.js";

const INK = "#1c2733";
const map = L.map("map", { zoomSnap: 0.25, minZoom: 1, maxZoom: 20, renderer: L.canvas() });
const everyRange = tracks.map((track) => track.fixes);
const fit = (bounds) => map.fitBounds(bounds, { padding: [30, 30], maxZoom: 18, animate: false });

export function showPlace(place) {
  update({ isFocused: false });
  fit(L.latLngBounds(outlineOf(place).flat(2)).pad(1));
  scrollTo(0, 0);
}

const windowRange = () => fixesAround(state.track, state.window);

/** For each track, a fix in the middle of each stay. A stay has no length to speak of, so it gets a dot. */
const stays = new Map(tracks.map((track) => [track, []]));
for (const [track, ranges] of stays) {
  for (let row = track.segments[0]; row < track.segments[1]; row++) {
    const fix = segments.is_stay[row] ? nearestFix(track, segments.start[row] + segments.lasts[row] / 2) : -1;
    if (stepLabels[fix] === segments.label[row]) ranges.push([fix, fix + 1]);
  }
}

function paintEverything(context, view) {
  stroke(context, trace(view, everyRange), 1.25);
  stroke(context, trace(view, [...stays.values()].flat()), 6);
}

function paintChosen(context, view) {
  if (!state.track) return;
  const range = windowRange();
  const shown = trace(view, [range]);
  const dots = stays.get(state.track).filter(([fix]) => range[0] <= fix && fix < range[1]);
  stroke(context, shown, 4.5, "white");
  stroke(context, shown, 2.25);
  stroke(context, trace(view, dots), 9);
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
  const marker = L.marker([0, 0], {
    icon: L.divIcon({ className: "pointed", iconSize: [14, 14] }),
    interactive: false,
  });
  watch(["pointed"], () =>
    state.pointed ? marker.setLatLng(positionOf(state.pointed.fix)).addTo(map) : marker.remove(),
  );

  function point({ containerPoint, originalEvent } = {}) {
    const isFree = originalEvent && !originalEvent.buttons;
    const place = isFree && placeAt(containerPoint);
    const pointed = isFree && !place ? pointedAt(viewOf(map), containerPoint) : null;
    update({ pointed });
    byId("map").classList.toggle("is-pointing", Boolean(place || pointed));
    if (place) showTip(originalEvent, describePlace(place));
    else if (pointed) showTip(originalEvent, [element("b", {}, pointed.track.name), ...describeFix(pointed)]);
    else showTip(null);
  }
  map.on({ mousemove: point, mouseout: () => point() });
  map.on("click", ({ containerPoint }) => {
    const pointed = pointedAt(viewOf(map), containerPoint);
    if (placeAt(containerPoint)) return showPlace(placeAt(containerPoint));
    if (!pointed) return;
    if (pointed.track !== state.track) return chooseTrack(pointed.track, { pointed });
    const shift = fixes.time[pointed.fix] - (state.window[0] + state.window[1]) / 2;
    update({ isFocused: true, pointed, window: windowWithin(state.window.map((time) => time + shift)) });
  });
}

export function startMap() {
  fit(mainBoundsOf(everyRange));
  map.attributionControl.setPrefix(
    '<a href="https://leafletjs.com" target="_blank">Leaflet</a> | Natural Earth',
  );
  L.control.scale({ imperial: false }).addTo(map);
  addBackdrop(map);
  const everything = paintedLayer(map, "everything", 300, paintEverything);
  const chosen = paintedLayer(map, "chosen", 310, paintChosen);
  const selection = paintedLayer(map, "selection", 320, paintSelection);
  addPlaces(map);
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
