// The results under the map. A card appears only where there is something to put on it.

import { labelColour, labelName, report } from "./data.js";
import { showPlace } from "./map.js";
import { placeName } from "./places.js";
import {
  byId,
  code,
  counted,
  day,
  distance,
  duration,
  element,
  number,
  percent,
  rounded,
  swatch,
} from "./text.js";
import { AXIS_STYLE } from "./timeline.js";

const ACCENT = "#17548a";
const LISTED_PLACES = 10;

export const command = (verb, options = "") =>
  code(`trajseg ${verb} ${report.dataset.argument} ${options}`.trim());
const meter = (share, colour) =>
  element("span", { class: "meter", style: `width: ${100 * share}%; background: ${colour}` });
const sum = (values) => values.reduce((total, value) => total + value, 0);

function card(title, about, ...parts) {
  return element(
    "article",
    { class: "panel card" },
    element("h2", {}, title),
    element("p", {}, about),
    ...parts,
  );
}

function table(headers, rows, kind = "") {
  const line = (tag, cells) =>
    element(
      "tr",
      {},
      cells.map((cell) => (cell instanceof HTMLTableCellElement ? cell : element(tag, {}, cell))),
    );
  return element(
    "table",
    { class: kind },
    headers ? line("th", headers) : "",
    rows.map((row) => line("td", row)),
  );
}

function totalsCard(totals) {
  const whole = sum(totals.map((total) => total.duration));
  const isCorrected = totals.some((total) => total.corrected_duration !== null);
  const bridged = sum(totals.map((total) => total.unobserved_duration));
  const between = sum(totals.map((total) => total.gap_duration));
  const rows = totals.map((total) => {
    const label = report.labels.indexOf(total.label);
    return [
      [swatch(labelColour(label)), labelName(label)],
      meter(total.duration / totals[0].duration || 0, labelColour(label)),
      percent(total.duration / whole || 0),
      duration(total.duration),
      ...(bridged ? [duration(total.unobserved_duration)] : []),
      ...(isCorrected ? [duration(total.corrected_duration ?? 0)] : []),
      distance(total.length_m),
      number(total.n_segments),
    ];
  });
  const headers = [
    "Label",
    "",
    "Share",
    "Time",
    ...(bridged ? ["Unobserved"] : []),
    ...(isCorrected ? ["Corrected time"] : []),
    "Distance",
    "Segments",
  ];
  const corrected = " Corrected time allows for the errors that training measured.";
  const unobserved =
    bridged || between
      ? `Unobserved: ${duration(bridged)} within these times, and ${duration(between)} in gaps between segments.`
      : "No time is unobserved.";
  const about = `Over the whole dataset. ${unobserved}${isCorrected ? corrected : ""}`;
  return card("Time and distance per label", about, table(headers, rows));
}

function confusionMatrix({ labels, confusion }) {
  const rows = confusion.map((counts, row) => [
    labels[row],
    ...counts.map((count) => {
      const share = count / sum(counts) || 0;
      const style = `background: rgb(23 84 138 / ${0.04 + 0.96 * share}); color: ${share > 0.55 ? "white" : "inherit"}`;
      return element("td", { style }, percent(share), element("small", {}, number(count)));
    }),
  ]);
  return table(["Example ↓  Predicted →", ...labels], rows, "matrix");
}

function evaluationCard({ results, at }) {
  const scores = ["auc", "segment_ratio", "purity", "coverage", "boundary_f1"];
  const rows = results.map((result) => [result.method, ...scores.map((score) => number(result[score], 2))]);
  const shown = results.find(({ method }) => method === report.model?.method) ?? results[0];
  return card(
    "Accuracy",
    `From the evaluation of ${day(at)}, in which a method learns from one fold of the examples and is tested on
    all the others. AUC is the mean recall of the labels.`,
    table(["Method", "AUC", "Segment ratio", "Purity", "Coverage", "Boundary F1"], rows),
    element(
      "h3",
      {},
      `Confusion matrix of ${shown.method}`,
      element("small", {}, " in fixes, summed over the folds"),
    ),
    confusionMatrix(shown),
  );
}

function rankingCard({ ranking, at }) {
  const rows = ranking.map(({ feature, chi_squared, auc, is_selected }) => [
    feature,
    meter(chi_squared / ranking[0].chi_squared || 0, is_selected ? ACCENT : "#b9c4cf"),
    number(chi_squared, 1),
    number(auc, 2),
  ]);
  const about = `From ${day(at)}. Dark bars are the features that rgrasp selects. AUC is with a feature and all above it.`;
  return card("Feature ranking", about, table(["Segment feature", "", "Chi-squared", "AUC"], rows));
}

function modelCard({ name, method, features, summary }) {
  const facts = Object.entries({ method, features, ...summary }).flatMap(([key, value]) => {
    if (Array.isArray(value)) value = value.join(", ");
    if (value === "" || typeof value === "object") return [];
    const format = key.endsWith("_s") ? duration : key.endsWith("_m") ? distance : rounded;
    return [
      [
        key
          .replace(/_[sm]$/, "")
          .replaceAll("_", " ")
          .replace("auc", "AUC"),
        typeof value === "number" ? format(value) : String(value),
      ],
    ];
  });
  return card("Model", ["Behind the current segmentation, ", code(name), "."], table(null, facts, "facts"));
}

function sharesCard(title, about, shares, colourOf) {
  const rows = Object.entries(shares)
    .sort(([, a], [, b]) => b - a)
    .map(([name, share]) => [name, meter(share, colourOf(name)), percent(share)]);
  return rows.length > 0 && card(title, about, table(null, rows, "shares-table"));
}

function placesCard(places) {
  const rows = places
    .slice(0, LISTED_PLACES)
    .map((place) => [
      element("button", { class: "link", onclick: () => showPlace(place) }, placeName(place)),
      place.subject ?? "all",
      meter(place.time_spent / places[0].time_spent || 0, ACCENT),
      duration(place.time_spent),
      number(place.n_visits),
    ]);
  const about = "Where the subjects on the map spent the most time.";
  return card("Places", about, table(["Place", "Subject", "", "Time", "Visits"], rows));
}

function kDistanceCard({ method, source, eps_m, min_points, k, curve }) {
  const holder = element("div");
  const size = () => ({ width: holder.clientWidth, height: 220 });
  const labelled = (label) => ({ ...AXIS_STYLE, label, labelFont: AXIS_STYLE.font, labelSize: 16 });
  const options = {
    ...size(),
    legend: { show: false },
    cursor: { show: false },
    // Logarithmic beyond a metre, since a few lone points lie far above the knee.
    scales: {
      x: { time: false, range: [0, 100] },
      y: { distr: 4, range: (_, low, high) => [0, 1.5 * high] },
    },
    axes: [
      {
        ...labelled("Share of points, by that distance"),
        size: 26,
        values: (_, ticks) => ticks.map((x) => `${x}%`),
      },
      {
        ...labelled("Distance"),
        size: 70,
        splits: [1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7],
        filter: (_, ticks) => ticks,
        values: (_, ticks) => ticks.map(distance),
      },
    ],
    series: [{}, { stroke: ACCENT, width: 2 }, { stroke: "#d55e00", dash: [5, 4], points: { show: false } }],
  };
  const shares = curve.map((_, rank) => (100 * rank) / (curve.length - 1));
  const plot = new uPlot(options, [shares, curve, curve.map(() => eps_m)], holder);
  new ResizeObserver(() => plot.setSize(size())).observe(holder);
  const about = `How far each ${source === "stays" ? "stay" : "fix"} must reach to have ${counted(k, "neighbour")}. The
    dashed line is the eps that ${method} used, ${distance(eps_m)}, with min_points ${min_points}.`;
  return card("k-distance curve", about, holder);
}

function nextStepsCard() {
  const steps = [
    [!report.model, command("segment"), "cuts the tracks into segments."],
    [!report.suggestions.length, command("suggest"), "picks the stretches most worth labelling."],
    [!report.clustering, command("places"), "finds where the subjects stay."],
    [!report.evaluation && report.examples.count, command("evaluate"), "adds scores and a confusion matrix."],
    [!report.ranking && report.examples.count, command("features"), "adds a ranking of the features."],
  ].filter(([isDue]) => isDue);
  const items = steps.map(([, line, effect]) => element("li", {}, line, ` ${effect}`));
  const about = ["Run any of these, then ", command("report"), " again."];
  return items.length > 0 && card("More for this page", about, element("ul", {}, items));
}

export function showCards() {
  const { totals, evaluation, ranking, model, places, clustering } = report;
  const { recall = {}, feature_shares = {} } = model?.summary ?? {};
  const colourOf = (name) => labelColour(report.labels.indexOf(name));
  const cards = [
    totals.length > 0 && totalsCard(totals),
    evaluation && evaluationCard(evaluation),
    model && modelCard(model),
    sharesCard("Recall", "How much of each label the model found in held-out examples.", recall, colourOf),
    sharesCard("What the model relies on", "The share of each point feature.", feature_shares, () => ACCENT),
    ranking && rankingCard(ranking),
    places.length > 0 && placesCard(places),
    clustering?.curve.length > 1 && kDistanceCard(clustering),
    nextStepsCard(),
  ];
  byId("results").append(...cards.filter(Boolean));
}
