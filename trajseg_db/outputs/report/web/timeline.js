// The chosen track's speed over time, and the pointer's work on it: pointing, selecting, zooming and moving.

import { fixes, fixesAround, fixesBetween, nearestFix, ownTimes, rowAt, segments, tracks } from "./data.js";
import { describeFix, speedUnit } from "./describe.js";
import { lanes, lanesHeight, paintLanes } from "./lanes.js";
import { chooseTrack, state, update, watch, windowWithin } from "./state.js";
import { DAY, SECOND, byId, counted, days, element, showTip, span } from "./text.js";

const [GUTTER, MARGIN, SPEED_HEIGHT, RULER_HEIGHT] = [92, 18, 96, 40];
// For each least step in seconds: the text of a tick, then what is added at a new year, month and day.
const TICK_FORMATS = [
  [365 * DAY, "{YYYY}"],
  [28 * DAY, "{MMM}", "\n{YYYY}"],
  [DAY, "{D} {MMM}", "\n{YYYY}"],
  [60, "{HH}:{mm}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
  [1, "{HH}:{mm}:{ss}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
  [0.001, "{mm}:{ss}.{fff}", "\n{D} {MMM} {YYYY}", null, "\n{D} {MMM}"],
].map((format) => Array.from({ length: 9 }, (_, i) => format[i] ?? (i === 8 ? 1 : null)));

export const AXIS_STYLE = {
  font: `11px ${getComputedStyle(document.body).fontFamily}`,
  stroke: "#5f6d7b",
  grid: { stroke: "#1c273310", width: 1 },
  ticks: { show: false },
};

let chart;
let [topSpeed, wholeTopSpeed] = [1, 1];
const surface = byId("surface");
const chartSize = () => ({
  width: byId("timeline").clientWidth,
  height: lanesHeight + 6 + SPEED_HEIGHT + RULER_HEIGHT,
});
const timeAt = (event) => chart.posToVal(event.clientX - surface.getBoundingClientRect().left, "x") * SECOND;
const offsetOf = (fix) =>
  Math.max(-5, Math.min(surface.clientWidth + 5, chart.valToPos(fixes.time[fix] / SECOND, "x")));

/** In seconds. A lone fix gets one second. */
function timeRange() {
  const [first, last] = (state.window ?? [0, 0]).map((time) => time / SECOND);
  return first < last ? [first, last] : [first - 0.5, last + 0.5];
}

function makeChart() {
  const options = {
    ...chartSize(),
    padding: [lanesHeight + 6, MARGIN, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: {
      x: { range: timeRange },
      y: { range: () => [0, topSpeed] },
    },
    axes: [
      { ...AXIS_STYLE, size: RULER_HEIGHT, space: 90, values: TICK_FORMATS },
      { ...AXIS_STYLE, size: GUTTER, space: 26 },
    ],
    series: [{}, { stroke: "#1c2733", width: 1, points: { size: 4, fill: "#1c2733" } }],
    hooks: { drawClear: [paintLanes], draw: [placeMarks] },
  };
  chart = new uPlot(options, [[], []], byId("chart"));
  const names = [...lanes, { name: "Speed", top: lanesHeight + 6, height: SPEED_HEIGHT }];
  byId("lane-names").append(
    ...names.map(({ name, top, height }) => element("span", { style: `top: ${top + height / 2}px` }, name)),
  );
  byId("timeline").style.height = `${chartSize().height}px`;
  surface.style.inset = `0 ${MARGIN}px ${RULER_HEIGHT}px ${GUTTER}px`;
  byId("ruler").style.inset = `calc(100% - ${RULER_HEIGHT}px) ${MARGIN}px 0 ${GUTTER}px`;
  new ResizeObserver(() => chart.setSize(chartSize())).observe(byId("timeline"));
}

/** Times and speeds for the chart. Steps that share two pixels become their mean, so that noise hides nothing. */
function speedSeries(window) {
  const [first, end] = fixesAround(state.track, window);
  const least = (2 * (window[1] - window[0])) / Math.max(surface.clientWidth, 100);
  const { factor } = speedUnit();
  const [times, speeds] = [[], []];
  for (let fix = first, since = first, travelled = 0; fix < end; fix++) {
    const isGap = Number.isNaN(fixes.speed[fix]);
    const lasted = fixes.time[fix] - fixes.time[since];
    if (!isGap && fix > first) travelled += fixes.speed[fix] * (fixes.time[fix] - fixes.time[fix - 1]);
    if (!isGap && fix > first && lasted < least && fix + 1 < end && fixes.speed[fix + 1] >= 0) continue;
    times.push(fixes.time[fix] / SECOND);
    speeds.push(isGap ? null : factor * (lasted ? travelled / lasted : fixes.speed[fix]));
    [since, travelled] = [fix, 0];
  }
  return [times, speeds];
}

/** The scale leaves out the fastest few steps, which would flatten all the others. */
function topOf([, speeds]) {
  const sorted = Float64Array.from(speeds, (speed) => speed ?? 0).sort();
  return Math.min(1.1 * sorted.at(-1), 1.5 * sorted[Math.floor(0.98 * sorted.length)]) || sorted.at(-1) || 1;
}

function showWindow() {
  const series = speedSeries(state.window);
  topSpeed = Math.max(wholeTopSpeed, topOf(series));
  chart.setData(series);
}

function showTrack() {
  const { track } = state;
  wholeTopSpeed = topOf(speedSeries([track.start, track.end]));
  byId("track-name").textContent = byId("track-name").title = track.name;
  const facts = [
    track.subject,
    counted(track.nPoints, "fix", "fixes"),
    span((track.end - track.start) / SECOND),
    `${days(track.start, track.end)} UTC`,
  ];
  byId("track-facts").textContent = facts.filter(Boolean).join(" · ");
  byId("previous").disabled = track === tracks[0];
  byId("next").disabled = track === tracks.at(-1);
}

function placeMarks() {
  const { selection, pointed, track } = state;
  byId("selection").hidden = !selection;
  if (selection) {
    const [left, right] = selection.map(offsetOf);
    Object.assign(byId("selection").style, { left: `${left}px`, width: `${right - left + 1}px` });
  }
  byId("cursor").hidden = pointed?.track !== track;
  if (pointed) byId("cursor").style.left = `${offsetOf(pointed.fix)}px`;
}

export function showTimes(times) {
  update({ window: windowWithin(times), isFocused: true });
}

function zoom(factor, centre = (state.window[0] + state.window[1]) / 2) {
  if ((state.window[1] - state.window[0]) * factor < SECOND) return;
  showTimes(state.window.map((time) => centre + (time - centre) * factor));
}

export function pan(share) {
  showTimes(state.window.map((time) => time + share * (state.window[1] - state.window[0])));
}

/** A click selects the segment under it, or else the nearest fix. */
function selectAt(time) {
  const row = rowAt(segments, state.track.segments, time);
  const [first, end] = row >= 0 ? fixesBetween(state.track, ...ownTimes(row)) : [0, 0];
  update({ selection: first < end ? [first, end - 1] : Array(2).fill(nearestFix(state.track, time)) });
}

/** Selects the fixes that were dragged over. Between two fixes there is nothing to select. */
function selectBetween(...times) {
  const [first, end] = fixesBetween(
    state.track,
    Math.ceil(Math.min(...times)),
    Math.floor(Math.max(...times)),
  );
  update({ selection: first < end ? [first, end - 1] : null });
}

function followDrags(area) {
  let drag = null;
  area.onpointerdown = (event) => {
    if (event.button) return;
    drag = {
      x: event.clientX,
      time: timeAt(event),
      moves: area !== surface || event.shiftKey,
      hasMoved: false,
    };
    area.setPointerCapture(event.pointerId);
  };
  area.onpointermove = (event) => {
    if (drag && (drag.hasMoved ||= Math.abs(event.clientX - drag.x) > 3)) {
      if (drag.moves) showTimes(state.window.map((time) => time + drag.time - timeAt(event)));
      else selectBetween(drag.time, timeAt(event));
    }
    if (area !== surface) return;
    update({ pointed: { track: state.track, fix: nearestFix(state.track, timeAt(event)) } });
    showTip(
      { clientX: event.clientX, clientY: surface.getBoundingClientRect().top },
      describeFix(state.pointed),
    );
  };
  area.onpointerup = () => {
    if (drag && !drag.moves && !drag.hasMoved) selectAt(drag.time);
    if (drag && !state.isFocused) showTimes(state.window);
  };
  area.onlostpointercapture = () => (drag = null);
  area.onpointerleave = () => {
    update({ pointed: null });
    showTip(null);
  };
  area.onwheel = (event) => {
    const isWhole = state.window[1] - state.window[0] >= state.track.end - state.track.start;
    if (isWhole && event.deltaY > 0) return; // the page scrolls on
    event.preventDefault();
    if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / surface.clientWidth);
    else zoom(Math.exp(event.deltaY / 300), timeAt(event));
  };
}

export function startTimeline() {
  makeChart();
  watch(["track"], showTrack);
  watch(["window", "drafts"], showWindow);
  watch(["selection", "pointed"], placeMarks);
  followDrags(surface);
  followDrags(byId("ruler"));
  byId("unit").onchange = () => {
    showTrack();
    showWindow();
  };
  byId("previous").onclick = () => chooseTrack(tracks[tracks.indexOf(state.track) - 1]);
  byId("next").onclick = () => chooseTrack(tracks[tracks.indexOf(state.track) + 1]);
  byId("zoom-whole").onclick = () => showTimes([state.track.start, state.track.end]);
  byId("zoom-out").onclick = () => zoom(2);
  byId("zoom-in").onclick = () => {
    const [start, end] = state.selection?.map((fix) => fixes.time[fix]) ?? [0, 0];
    const canFrame = start < end && 2 * (end - start) < state.window[1] - state.window[0];
    if (canFrame) showTimes([start - (end - start) / 4, end + (end - start) / 4]);
    else zoom(1 / 2);
  };
}
