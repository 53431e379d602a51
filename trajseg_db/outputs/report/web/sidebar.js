// The legend and the list of trajectories.

import { examples, labelColour, labelName, report, segments, tracks } from "./data.js";
import { allDrafts, draftsOf } from "./drafts.js";
import { chooseTrack, state, update, watch } from "./state.js";
import { SECOND, byId, counted, element, number, percent, span, swatch } from "./text.js";

const MOST_LISTED = 200;

function showLegend() {
  const whole = report.totals.reduce((sum, total) => sum + total.duration, 0);
  const labels = [
    ...report.labels.keys(),
    ...(report.totals.some(({ label }) => label === null) ? [-1] : []),
  ];
  const items = labels.map((label) => {
    const total = report.totals.find((row) => row.label === (report.labels[label] ?? null));
    const drafted = allDrafts().filter((draft) => draft.label === report.labels[label]).length;
    const share = total ? percent(total.duration / whole || 0) : "";
    const onclick = () => {
      if (!state.hiddenLabels.delete(label)) state.hiddenLabels.add(label);
      update({ hiddenLabels: state.hiddenLabels });
    };
    const button = element(
      "button",
      {
        onclick,
        title: `${labelName(label)}: hide or show on the map`,
        "aria-pressed": !state.hiddenLabels.has(label),
      },
      swatch(labelColour(label)),
      element("span", { class: "name" }, labelName(label)),
      element("small", {}, [drafted ? `${drafted} new` : "", share].filter(Boolean).join(" · ")),
    );
    return element("li", {}, button);
  });
  const none = element("li", { class: "quiet" }, "None yet. Drag over the timeline to make the first.");
  byId("legend").replaceChildren(...(items.length ? items : [none]));
  byId("legend-unit").textContent = whole ? "share of time" : "";
}

/** A bar of the time that a track spent on each label. */
function shares(track) {
  const [table, rows] = report.model ? [segments, track.segments] : [examples, track.examples];
  const times = new Map();
  for (let row = rows[0]; row < rows[1]; row++) {
    times.set(table.label[row], (times.get(table.label[row]) ?? 0) + table.lasts[row]);
  }
  const whole = report.model
    ? [...times.values()].reduce((sum, time) => sum + time, 0)
    : track.end - track.start;
  const parts = [...times]
    .sort(([a], [b]) => a - b)
    .map(([label, time]) =>
      element("span", { style: `width: ${(100 * time) / whole}%; background: ${labelColour(label)}` }),
    );
  return element("span", { class: "shares" }, parts);
}

function trackItem(track) {
  const drafted = draftsOf(track).length;
  const stored = track.examples[1] - track.examples[0];
  const length = span((track.end - track.start) / SECOND);
  const button = element(
    "button",
    { onclick: () => chooseTrack(track), title: track.name, "aria-current": track === state.track },
    element("span", { class: "name" }, track.name),
    element("small", {}, drafted ? `${drafted} new` : stored ? counted(stored, "example") : length),
    shares(track),
  );
  return element("li", {}, button);
}

function showTracks() {
  const wanted = byId("search").value.trim().toLowerCase();
  const found = tracks.filter(({ name, subject }) =>
    `${name}\n${subject ?? ""}`.toLowerCase().includes(wanted),
  );
  // The list is a page of those found: the one that holds the chosen track.
  const first = Math.max(0, Math.floor(found.indexOf(state.track) / MOST_LISTED) * MOST_LISTED);
  const more = (count, word, track) =>
    count > 0
      ? [
          element(
            "li",
            {},
            element("button", { onclick: () => chooseTrack(track) }, `${number(count)} ${word}…`),
          ),
        ]
      : [];
  const list = byId("tracks");
  const hadFocus = list.contains(document.activeElement);
  list.replaceChildren(
    ...more(first, "before", found[first - 1]),
    ...found.slice(first, first + MOST_LISTED).map(trackItem),
    ...more(found.length - first - MOST_LISTED, "more", found[first + MOST_LISTED]),
  );
  byId("track-count").textContent = number(found.length);
  const current = list.querySelector('[aria-current="true"]');
  if (!current) return;
  if (hadFocus) current.focus({ preventScroll: true });
  const lowest = current.offsetTop + current.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(current.offsetTop, Math.max(list.scrollTop, lowest));
}

export function startSidebar() {
  watch(["drafts", "hiddenLabels"], showLegend);
  watch(["drafts", "track"], showTracks);
  byId("search").oninput = showTracks;
}
