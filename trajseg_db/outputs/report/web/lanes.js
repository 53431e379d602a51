// The strips above the speed chart: segments, their confidence, and examples.

import { examples, firstAtLeast, labelColour, labelNumber, segments } from "./data.js";
import { draftsOf } from "./drafts.js";
import { state } from "./state.js";
import { SECOND } from "./text.js";

const LANE_GAP = 4;

export const lanes = [
  { name: "Segments", height: 18, paint: paintSegments, isUsed: segments.start.length > 0 },
  {
    name: "Confidence",
    height: 24,
    paint: paintConfidence,
    isUsed: segments.percent.some((value) => value >= 0),
  },
  { name: "Examples", height: 18, paint: paintExamples, isUsed: true },
].filter((lane) => lane.isUsed);

/** In CSS pixels, as each lane's `top` and `height` are. */
export let lanesHeight = 0;
for (const lane of lanes) {
  lane.top = lanesHeight;
  lanesHeight += lane.height + LANE_GAP;
}

/** Calls `visit(row, x, width)` for the rows in view. Where many share a pixel, the one at its middle has it. */
function eachInView(chart, table, rows, visit) {
  const x = (time) => Math.round(pixelOf(chart, time));
  const isCrowded = rows[1] - rows[0] > chart.bbox.width;
  for (let row = firstAtLeast(table.end, state.window[0], rows); row < rows[1]; row++) {
    if (table.start[row] > state.window[1]) break;
    const [left, right] = [x(table.start[row]), x(table.end[row])];
    if (right > left || !isCrowded) visit(row, left, Math.max(right - left, 1));
  }
}

function pixelOf(chart, time) {
  const { left, width } = chart.bbox;
  return Math.max(left - 5, Math.min(left + width + 5, chart.valToPos(time / SECOND, "x", true)));
}

function paintRows(chart, table, rows, top, height) {
  eachInView(chart, table, rows, (row, x, width) => {
    chart.ctx.fillStyle = labelColour(table.label[row]);
    chart.ctx.fillRect(x, top, width, height);
  });
}

function paintSegments(chart, top, height) {
  const { ctx, bbox } = chart;
  paintRows(chart, segments, state.track.segments, top, height);
  ctx.globalAlpha = 0.1;
  paintRows(chart, segments, state.track.segments, bbox.top, bbox.height);
  ctx.globalAlpha = 1;
  // A hairline parts neighbours that have the same label, or none.
  ctx.fillStyle = "white";
  eachInView(chart, segments, state.track.segments, (row, x, width) => {
    if (width > 3 && segments.label[row] === segments.label[row - 1]) ctx.fillRect(x, top, 1, height);
  });
}

function paintConfidence(chart, top, height) {
  eachInView(chart, segments, state.track.segments, (row, x, width) => {
    const filled = (height * Math.max(segments.percent[row], 0)) / 100;
    chart.ctx.fillStyle = "#c9d2db";
    chart.ctx.fillRect(x, top + height - filled, width, filled);
    chart.ctx.fillStyle = "#5f6d7b";
    chart.ctx.fillRect(x, top + height - filled, width, Math.min(filled, devicePixelRatio));
  });
}

function paintExamples(chart, top, height) {
  const { ctx } = chart;
  const edge = Math.round(1.5 * devicePixelRatio);
  paintRows(chart, examples, state.track.examples, top, height);
  for (const { start, end, label } of draftsOf(state.track)) {
    const [left, right] = [start, end].map((time) => Math.round(pixelOf(chart, time)));
    ctx.fillStyle = "#1c2733";
    ctx.fillRect(left - edge, top, right - left + 2 * edge + 1, height);
    ctx.fillStyle = labelColour(labelNumber(label));
    ctx.fillRect(left, top + edge, right - left + 1, height - 2 * edge);
  }
}

export function paintLanes(chart) {
  if (!state.track) return;
  const { ctx, bbox } = chart;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  for (const lane of lanes) {
    const [top, height] = [lane.top, lane.height].map((size) => Math.round(size * devicePixelRatio));
    ctx.fillStyle = "#f3f5f7";
    ctx.fillRect(bbox.left, top, bbox.width, height);
    lane.paint(chart, top, height);
  }
  ctx.restore();
}
