// Says what the page holds and what it leaves out, and starts its parts.

import { command, showCards } from "./cards.js";
import { examples, fixes, report, segments, tracks } from "./data.js";
import { restoreDrafts } from "./drafts.js";
import { startLabelling } from "./labelling.js";
import { startMap } from "./map.js";
import { startSidebar } from "./sidebar.js";
import { chooseTrack } from "./state.js";
import { byId, counted, days, element, instant, number } from "./text.js";
import { startTimeline } from "./timeline.js";

function showOverview({ dataset, totals }) {
  const nSegments = totals.reduce((count, total) => count + total.n_segments, 0);
  const facts = [
    counted(dataset.n_trajectories, "trajectory", "trajectories"),
    counted(dataset.n_points, "fix", "fixes"),
    nSegments ? counted(nSegments, "segment") : "not yet segmented",
    dataset.n_places && counted(dataset.n_places, "place"),
    dataset.n_points && days(dataset.started_at, dataset.ended_at),
  ];
  byId("overview").textContent = facts.filter(Boolean).join(" · ");
}

function showNotes({ dataset, trajectories, places, made_at }) {
  const part = (shown, all, what) => shown < all && `${number(shown)} of ${number(all)} ${what}`;
  const parts = [
    (trajectories.stride > 1 || trajectories.were_named) &&
      part(tracks.length, dataset.n_trajectories, "trajectories"),
    fixes.stride > 1 && `1 fix in ${fixes.stride}`,
    part(segments.start.length, segments.count, "segments (the longest)"),
    part(examples.start.length, examples.count, "examples (the longest)"),
    part(places.length, dataset.n_places, "places"),
  ].filter(Boolean);
  Object.assign(byId("thinned"), { hidden: !parts.length, textContent: `Showing ${parts.join(", ")}` });
  const notes = [
    parts.length && [
      `The map and timelines show ${parts.join(", ")}. Totals are of everything. For one in more detail: `,
      command("report", "--trajectory NAME"),
    ],
    `Made by trajseg on ${instant(made_at)}. All times are UTC. Outliers and steps across gaps are not drawn.`,
  ];
  byId("notes").append(...notes.filter(Boolean).map((note) => element("li", {}, note)));
}

function showNotice({ dataset }) {
  const stale = `The segments of ${counted(dataset.n_stale, "trajectory", "trajectories")} are out of date. Run `;
  const notice = !tracks.length
    ? ["There are no fixes to show."]
    : dataset.n_stale
      ? [stale, command("refresh")]
      : [];
  byId("notice").replaceChildren(...notice);
  byId("notice").hidden = !notice.length;
}

showOverview(report);
showNotes(report);
showNotice(report);
showCards();
byId("workspace").hidden = !tracks.length;
if (tracks.length) {
  startTimeline();
  startMap();
  startLabelling();
  startSidebar();
  // A track that the model labelled says more than one that it was taught.
  const first = tracks.find(({ examples: [start, end] }) => start === end) ?? tracks[0];
  chooseTrack(first, { isFocused: tracks.length === 1 });
  restoreDrafts();
}
document.body.classList.add("is-ready");
