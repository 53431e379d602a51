// The dataset, as flat columns in order of track and then time.

import { byId } from "./text.js";

/** The reverse of pack() in packing.py. */
async function unpack({ packed, length, width, unit, as_steps }) {
  const text = atob(packed);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const planes = bytes.subarray(Math.ceil(length / 8));
  const values = new Float64Array(length);
  for (let i = 0, total = 0; i < length; i++) {
    let size = 0;
    for (let plane = width - 1; plane >= 0; plane--) size = size * 256 + planes[plane * length + i];
    total = (as_steps ? total : 0) + (bytes[i >> 3] & (128 >> (i & 7)) ? -size : size);
    values[i] = total * unit;
  }
  return values;
}

export const report = JSON.parse(byId("data").textContent);
export const { fixes, segments, examples } = report;
for (const table of [fixes, segments, examples, report.trajectories]) {
  for (const [name, column] of Object.entries(table)) {
    if (column.packed) table[name] = await unpack(column);
  }
}
for (let i = 0; i < fixes.time.length; i++) {
  fixes.lon[i] /= 1e6;
  fixes.lat[i] /= 1e6;
  fixes.speed[i] = fixes.speed[i] ? Math.expm1((fixes.speed[i] - 1) / 100) / 10 : NaN;
}
for (const table of [segments, examples]) table.end = table.start.map((start, i) => start + table.lasts[i]);

/** The first index from `low` whose value is at least `wanted`, else `high`. */
export function firstAtLeast(values, wanted, [low, high] = [0, values.length]) {
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

const collator = new Intl.Collator("en", { numeric: true });

/** Each track has half-open ranges of rows in the three tables. One that is all outliers is left out. */
export const tracks = report.trajectories.name
  .map((name, index) => {
    const rows = (table) => [firstAtLeast(table.track, index), firstAtLeast(table.track, index + 1)];
    const [first, end] = rows(fixes);
    return {
      name,
      subject: report.trajectories.subject[index],
      nPoints: report.trajectories.n_points[index],
      fixes: [first, end],
      segments: rows(segments),
      examples: rows(examples),
      start: fixes.time[first],
      end: fixes.time[end - 1],
    };
  })
  .filter((track) => track.fixes[0] < track.fixes[1])
  .sort((a, b) => collator.compare(a.name, b.name));

export const trackNamed = (name) => tracks.find((track) => track.name === name);

export function nearestFix(track, time) {
  const after = Math.min(firstAtLeast(fixes.time, time, track.fixes), track.fixes[1] - 1);
  return after > track.fixes[0] && time - fixes.time[after - 1] < fixes.time[after] - time
    ? after - 1
    : after;
}

/** The half-open range of a track's fixes from one time to another, both included. */
export const fixesBetween = (track, start, end) => [
  firstAtLeast(fixes.time, start, track.fixes),
  firstAtLeast(fixes.time, end + 1, track.fixes),
];

/** The same, with one more each side, so that a line runs to the edges of a window of times. */
export function fixesAround(track, window) {
  const [first, end] = fixesBetween(track, ...window);
  return [Math.max(first - 1, track.fixes[0]), Math.min(end + 1, track.fixes[1])];
}

/** The row among `rows` of the segments or the examples that covers a time, or -1. */
export function rowAt(table, rows, time) {
  const row = firstAtLeast(table.end, time, rows);
  return row < rows[1] && table.start[row] <= time ? row : -1;
}

/** The first and last time of a segment's own fixes, without the steps to its neighbours. */
export const ownTimes = (row) => [
  segments.start[row] + segments.has_step_in[row],
  segments.end[row] - segments.has_step_out[row],
];

/** The segment that holds a fix, or -1. */
export function segmentOf(track, fix) {
  const time = fixes.time[fix];
  for (let row = rowAt(segments, track.segments, time); row >= 0 && row < track.segments[1]; row++) {
    const [first, last] = ownTimes(row);
    if (time <= last) return first <= time ? row : -1;
  }
  return -1;
}

/** For each fix, the label of the step that leads to it: its segment's, else its example's, else -1. */
export const stepLabels = new Int16Array(fixes.time.length).fill(-1);
for (const track of tracks) {
  for (const [table, rows] of [
    [examples, track.examples],
    [segments, track.segments],
  ]) {
    for (let row = rows[0]; row < rows[1]; row++) {
      stepLabels.fill(table.label[row], ...fixesBetween(track, table.start[row] + 1, table.end[row]));
    }
  }
}

export const NO_LABEL_COLOUR = "#7d8b99";
export const labelName = (label) => report.labels[label] ?? "no label";
export const labelColour = (label) => report.colours[label] ?? NO_LABEL_COLOUR;

/** The number of a label, which is added if it is new. As in the database, case and spacing do not count. */
export function labelNumber(name) {
  const key = (text) => text.normalize().toLowerCase().replace(/\s/g, "");
  const known = report.labels.findIndex((label) => key(label) === key(name));
  if (known >= 0) return known;
  report.colours.push(report.palette[report.colours.length % report.palette.length]);
  return report.labels.push(name) - 1;
}
