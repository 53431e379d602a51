// The bar under the timeline, where a selected stretch gets its label, and the keyboard.

import { examples, fixes, fixesBetween, labelColour, labelNumber, report, trackNamed } from "./data.js";
import { allDrafts, canRedo, canUndo, draftsFile, draftsOf, hasUnsavedDrafts } from "./drafts.js";
import { labelSelection, noteSaved, redo, undo } from "./drafts.js";
import { chooseTrack, state, update, watch } from "./state.js";
import { SECOND, byId, counted, element, span, swatch } from "./text.js";
import { pan, showTimes } from "./timeline.js";

function applyLabel(name) {
  if (!state.selection) return;
  labelSelection(name);
  update({ selection: null });
}

function showChoices() {
  const { selection, track } = state;
  byId("choices").hidden = !selection;
  byId("hint").hidden = Boolean(selection);
  if (!selection) return;
  const [start, end] = selection.map((fix) => fixes.time[fix]);
  byId("selected").textContent = `Label ${start < end ? span((end - start) / SECOND) : "one fix"} as`;
  byId("erase").hidden = !draftsOf(track).some((draft) => draft.start <= end && start <= draft.end);
}

function showDrafts() {
  const count = allDrafts().length;
  const buttons = report.labels.map((name, label) =>
    element(
      "button",
      { type: "button", title: name, onclick: () => applyLabel(name) },
      swatch(labelColour(label)),
      element("span", { class: "name" }, name),
      label < 9 ? element("kbd", {}, label + 1) : "",
    ),
  );
  byId("label-buttons").replaceChildren(...buttons);
  byId("undo").disabled = !canUndo();
  byId("redo").disabled = !canRedo();
  byId("save").disabled = !count;
  byId("save").textContent = count ? `Save ${counted(count, "example")}` : "Save examples";
  byId("save").classList.toggle("primary", hasUnsavedDrafts());
}

function save() {
  // A browser renames a second download of one name, and the command below would then read the first.
  const stamp = new Date().toISOString().replace(/\D/g, "").slice(0, 14).replace(/.{8}/, "$&-");
  const name = `${report.file_stem}-examples-${stamp}.csv`;
  const href = URL.createObjectURL(new Blob(["\ufeff", draftsFile()], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  noteSaved();
  const { argument } = report.dataset;
  // A refresh learns again with the method and options that the user chose.
  const learn = report.model?.needs_examples ? "refresh" : "segment";
  const commands = [`label ${argument} ${name}`, `${learn} ${argument}`, `report ${argument}`];
  const dialog = byId("saved");
  dialog.querySelector("h2").textContent = `Saving ${counted(allDrafts().length, "example")}`;
  dialog.querySelector("pre").textContent = commands.map((command) => `trajseg ${command}`).join("\n");
  const taught = new Set([...examples.label, ...allDrafts().map(({ label }) => labelNumber(label))]);
  byId("one-label").hidden = taught.size > 1;
  dialog.showModal();
}

/** So that nothing is undone out of sight. */
function reveal(edit) {
  const track = trackNamed(edit?.trajectory);
  if (track && track !== state.track) chooseTrack(track);
}

const suggestions = report.suggestions.filter(({ trajectory }) => trackNamed(trajectory));
let nextSuggestion = 0;

/** Selects the next stretch that `trajseg suggest` found worth labelling, with some of the track around it. */
function suggest() {
  const { trajectory, start, end } = suggestions[nextSuggestion];
  nextSuggestion = (nextSuggestion + 1) % suggestions.length;
  chooseTrack(trackNamed(trajectory));
  if (start < end) showTimes([start - 2 * (end - start), end + 2 * (end - start)]);
  const [first, after] = fixesBetween(state.track, start, end);
  update({ selection: first < after ? [first, after - 1] : null });
  byId("suggest").textContent =
    `Suggestion ${nextSuggestion || suggestions.length} of ${suggestions.length} ›`;
}

function onKey(event) {
  if (event.altKey || byId("saved").open) return;
  const press = (id) => () => byId(id).click();
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  const withControl = { s: press("save"), z: press(event.shiftKey ? "redo" : "undo"), y: press("redo") };
  const alone = {
    escape: () => update({ selection: null }),
    delete: press("erase"),
    n: press("next"),
    p: press("previous"),
    "+": press("zoom-in"),
    "=": press("zoom-in"),
    "-": press("zoom-out"),
    0: press("zoom-whole"),
    arrowleft: () => pan(-1 / 4),
    arrowright: () => pan(1 / 4),
    ...Object.fromEntries(
      report.labels.slice(0, 9).map((name, label) => [label + 1, () => applyLabel(name)]),
    ),
  };
  const key = event.key.toLowerCase();
  const action = (event.ctrlKey || event.metaKey ? withControl : alone)[key];
  if (!action || (isTyping && !["s", "escape"].includes(key))) return;
  event.preventDefault();
  action();
}

export function startLabelling() {
  const click = report.model ? ", or click a segment to correct it" : "";
  byId("hint").textContent = `Drag over the timeline to label a stretch${click}. Scroll to zoom.`;
  watch(["selection"], showChoices);
  watch(["drafts"], showDrafts);
  byId("choices").onsubmit = (event) => {
    event.preventDefault();
    const name = byId("new-label").value.normalize().trim().replace(/\s+/g, " ");
    if (!name) return byId("new-label").focus();
    byId("new-label").value = "";
    document.activeElement.blur();
    applyLabel(report.labels[labelNumber(name)]);
  };
  byId("erase").onclick = () => applyLabel(null);
  byId("undo").onclick = () => reveal(undo());
  byId("redo").onclick = () => reveal(redo());
  byId("suggest").hidden = !suggestions.length;
  byId("suggest").onclick = suggest;
  byId("save").onclick = save;
  addEventListener("keydown", onKey);
}
