// Tracks as lines on a canvas. A million fixes would be too many for Leaflet's own polylines.

import { worldX, worldY, wrapLon } from "./backdrop.js";
import { fixes, labelColour, stepLabels, tracks } from "./data.js";
import { state } from "./state.js";

const MOST_PIXELS = 1_500_000; // of line in one painting, beyond which detail is dropped to keep the map quick
const lonsOnMap = fixes.lon.map(wrapLon);
const xs = lonsOnMap.map(worldX);
const ys = fixes.lat.map(worldY);

export const positionOf = (fix) => L.latLng(fixes.lat[fix], lonsOnMap[fix]);

/** The box round ranges of fixes. With a `trimmed` share left out on each side, it comes from a sample. */
export function boundsOf(ranges, trimmed = 0) {
  const count = ranges.reduce((sum, [first, end]) => sum + end - first, 0);
  const stride = Math.ceil(count / 20_000);
  const [lats, lons] = [fixes.lat, lonsOnMap].map((degrees) => {
    const sample = [];
    let [low, high, seen] = [Infinity, -Infinity, 0];
    for (const [first, end] of ranges) {
      for (let fix = first; fix < end; fix++) {
        low = Math.min(low, degrees[fix]);
        high = Math.max(high, degrees[fix]);
        if (trimmed && seen++ % stride === 0) sample.push(degrees[fix]);
      }
    }
    const sorted = Float64Array.from(sample).sort();
    const skipped = Math.floor(trimmed * sorted.length);
    return skipped ? [sorted[skipped], sorted.at(-1 - skipped)] : [low, high];
  });
  return L.latLngBounds([lats[0], lons[0]], [lats[1], lons[1]]);
}

/** As boundsOf, without the few wild fixes that would shrink all the others to a speck. */
export function mainBoundsOf(ranges) {
  const [whole, main] = [boundsOf(ranges), boundsOf(ranges, 0.002)];
  return main.pad(0.5).contains(whole) ? whole : main.pad(0.1);
}

/** Calls `visit(label, x0, y0, x1, y1)` for the steps in view, joining those shorter than `least` pixels. */
function eachStep({ scale, left, top, width, height }, ranges, least, visit) {
  for (const [first, end] of ranges) {
    for (let fix = first, x0, y0; fix < end; fix++) {
      const x = xs[fix] * scale - left;
      const y = ys[fix] * scale - top;
      const isLast = fix + 1 === end || Number.isNaN(fixes.speed[fix + 1]);
      if (fix === first || Number.isNaN(fixes.speed[fix]) || Math.abs(x - x0) > scale / 2) {
        x0 = x - 0.1; // so that a lone fix is a dot
        y0 = y;
        if (!isLast) continue;
      }
      if (!isLast && Math.abs(x - x0) + Math.abs(y - y0) < least && stepLabels[fix] === stepLabels[fix + 1])
        continue;
      const isOutside =
        (x < 0 && x0 < 0) || (y < 0 && y0 < 0) || Math.min(x, x0) > width || Math.min(y, y0) > height;
      if (!isOutside && !state.hiddenLabels.has(stepLabels[fix])) visit(stepLabels[fix], x0, y0, x, y);
      x0 = x;
      y0 = y;
    }
  }
}

/** By label, the lines of ranges of fixes. A line that would fall on one already there is left out. */
export function trace(view, ranges) {
  for (let cell = 1; ; cell *= 2) {
    const lines = new Map();
    const drawn = new Set();
    const cellOf = (x, y) => ((x / cell) & 4095) * 4096 + ((y / cell) & 4095);
    let pixels = 0;
    eachStep(view, ranges, 1.5 * cell, (label, x0, y0, x1, y1) => {
      if (pixels > MOST_PIXELS) return;
      const key = (Math.imul(cellOf(x0, y0) + label * 2 ** 24, 0x9e3779b1) >>> 2) ^ cellOf(x1, y1);
      if (drawn.has(key)) return;
      drawn.add(key);
      pixels += 6 + Math.min(Math.abs(x1 - x0) + Math.abs(y1 - y0), view.width);
      if (!lines.has(label)) lines.set(label, []);
      lines.get(label).push(x0, y0, x1, y1);
    });
    if (pixels <= MOST_PIXELS || cell > view.width) return lines;
  }
}

/** With no `colour`, each label has its own. The commonest go underneath, so that rare ones are seen. */
export function stroke(context, lines, width, colour) {
  for (const [label, ends] of [...lines].sort(([, a], [, b]) => b.length - a.length)) {
    Object.assign(context, { lineWidth: width, strokeStyle: colour ?? labelColour(label) });
    // Short paths, since the time to stroke one grows faster than its length.
    for (let first = 0; first < ends.length; first += 400) {
      context.beginPath();
      for (let i = first; i < Math.min(first + 400, ends.length); i += 4) {
        if (i === first || ends[i] !== ends[i - 2] || ends[i + 1] !== ends[i - 1])
          context.moveTo(ends[i], ends[i + 1]);
        context.lineTo(ends[i + 2], ends[i + 3]);
      }
      context.stroke();
    }
  }
}

/** The track and fix of the line that passes nearest to a pixel, or null. The chosen track comes first. */
export function pointedAt({ scale, left, top }, pixel) {
  const [x, y] = [(pixel.x + left) / scale, (pixel.y + top) / scale];
  for (const group of [[state.track], tracks]) {
    let [found, least] = [null, (7 / scale) ** 2];
    for (const track of group) {
      for (let fix = track.fixes[0]; fix < track.fixes[1]; fix++) {
        const from = Number.isNaN(fixes.speed[fix]) || Math.abs(xs[fix] - xs[fix - 1]) > 0.5 ? fix : fix - 1;
        const dx = xs[fix] - xs[from];
        const dy = ys[fix] - ys[from];
        const along = Math.max(
          0,
          Math.min(1, ((x - xs[from]) * dx + (y - ys[from]) * dy) / (dx * dx + dy * dy) || 0),
        );
        const squared = (xs[from] + along * dx - x) ** 2 + (ys[from] + along * dy - y) ** 2;
        if (squared < least && !state.hiddenLabels.has(stepLabels[fix])) {
          [found, least] = [{ track, fix: along < 0.5 ? from : fix }, squared];
        }
      }
    }
    if (found) return found;
  }
  return null;
}
