// What a tooltip says about a fix, on the map and on the timeline alike.

import { examples, fixes, labelColour, labelName, labelNumber, rowAt, segmentOf, segments } from "./data.js";
import { draftsOf } from "./drafts.js";
import { SECOND, byId, distance, duration, element, instant, rounded, swatch } from "./text.js";

export function speedUnit() {
  const [option] = byId("unit").selectedOptions;
  return { name: option.textContent, factor: +option.value };
}

export function describeFix({ track, fix }) {
  const [time, speed] = [fixes.time[fix], fixes.speed[fix]];
  const named = (label, note) => [swatch(labelColour(label)), element("b", {}, labelName(label)), ` ${note}`];
  const { name, factor } = speedUnit();
  const lines = [`${instant(time)} UTC${Number.isNaN(speed) ? "" : ` · ${rounded(speed * factor)} ${name}`}`];
  const segment = segmentOf(track, fix);
  if (segment >= 0) {
    const size = `${duration(segments.lasts[segment] / SECOND)}, ${distance(segments.length_m[segment])}`;
    const isJudged = segments.percent[segment] >= 0 && !segments.is_example[segment];
    lines.push(
      named(segments.label[segment], isJudged ? `${size}, confidence ${segments.percent[segment]}%` : size),
    );
  }
  const draft = draftsOf(track).find(({ start, end }) => start <= time && time <= end);
  const example = rowAt(examples, track.examples, time);
  if (draft) lines.push(named(labelNumber(draft.label), "new example"));
  else if (example >= 0) lines.push(named(examples.label[example], "example"));
  return lines;
}
