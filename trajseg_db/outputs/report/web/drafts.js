// The examples made on this page: a list of edits, kept in the browser's storage, and the file that they make.

import { examples, fixes, labelName, labelNumber, report, rowAt, trackNamed } from "./data.js";
import { state, update } from "./state.js";
import { isoTime } from "./text.js";

// Shared by all reports of one dataset, and not by another dataset of the same name.
const STORAGE_KEY = `trajseg ${report.dataset.created_at} ${report.dataset.name}`;

// An edit has trajectory, start, end, label (null to erase), and the times of the fixes before and after it.
let work = { edits: [], undone: [], savedFile: null, savedAt: null };

/** Each edit replaces what it covers, so that the drafts of a trajectory never overlap. */
function flatten(edits) {
  const drafts = new Map();
  for (const edit of edits) {
    const kept = (drafts.get(edit.trajectory) ?? []).flatMap((old) => {
      if (old.end < edit.start || old.start > edit.end) return [old];
      const parts = [
        { ...old, end: edit.before, after: edit.start },
        { ...old, start: edit.after, before: edit.end },
      ];
      return parts.filter((part) => part.start <= part.end);
    });
    if (edit.label !== null) kept.push(edit);
    drafts.set(
      edit.trajectory,
      kept.sort((a, b) => a.start - b.start),
    );
  }
  return drafts;
}

export const allDrafts = () => [...state.drafts.values()].flat();
export const draftsOf = (track) => state.drafts.get(track.name) ?? [];

/** An apostrophe keeps a spreadsheet from running a formula, and `trajseg label` from seeing a missing value. */
function cell(text) {
  const needsGuard = /^'*([=+\-@]|(\?|NA|na|N\/A|n\/a|#N\/A|NaN|nan|NAN|NaT|<NA>|\\N|NULL|null|Null)$)/.test(
    text,
  );
  return `"${needsGuard ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

export function draftsFile() {
  const rows = allDrafts().map(({ trajectory, start, end, label }) =>
    [cell(trajectory), isoTime(start), isoTime(end), cell(label)].join(","),
  );
  return ["trajectory,start,end,label", ...rows, ""].join("\r\n");
}

export const canUndo = () => work.edits.length > 0;
export const canRedo = () => work.undone.length > 0;
export const hasUnsavedDrafts = () => allDrafts().length > 0 && draftsFile() !== work.savedFile;

function showWork() {
  for (const { label } of [...work.edits, ...work.undone]) if (label !== null) labelNumber(label);
  update({ drafts: flatten(work.edits) });
}

function keepWork() {
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(work));
  } catch {
    // Storage may be switched off or full. The warning on leaving the page still protects the work.
  }
  showWork();
}

export function labelSelection(label) {
  const {
    track,
    selection: [first, last],
  } = state;
  const [start, end] = [fixes.time[first], fixes.time[last]];
  const before = first > track.fixes[0] ? fixes.time[first - 1] : start - 1;
  const after = last + 1 < track.fixes[1] ? fixes.time[last + 1] : end + 1;
  work.edits.push({ trajectory: track.name, start, end, before, after, label });
  work.undone = [];
  keepWork();
}

/** Both return the edit concerned, if there was one. */
export const undo = () => moveEdit(work.edits, work.undone);
export const redo = () => moveEdit(work.undone, work.edits);

function moveEdit(from, to) {
  const edit = from.pop();
  if (edit) to.push(edit);
  keepWork();
  return edit;
}

export function noteSaved() {
  Object.assign(work, { savedFile: draftsFile(), savedAt: Date.now() * 1000 });
  keepWork();
}

/** Whether stored examples cover a draft: with its label, or once it was saved, with a correction of it. */
function isStored(draft, wasSaved) {
  const track = trackNamed(draft.trajectory);
  for (let time = draft.start; time <= draft.end;) {
    const row = track ? rowAt(examples, track.examples, time) : -1;
    if (row < 0) return false;
    if (labelName(examples.label[row]) !== draft.label && !(wasSaved && examples.is_correction[row]))
      return false;
    time = examples.end[row] + 1;
  }
  return true;
}

function readWork() {
  try {
    work = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? work;
  } catch {
    // As in keepWork.
  }
  showWork();
}

/** Takes up earlier work, apart from drafts that have since been saved and read by `trajseg label`. */
export function restoreDrafts() {
  readWork();
  if (work.savedAt && report.dataset.labelled_at > work.savedAt) {
    const wasAllSaved = !hasUnsavedDrafts();
    const edits = allDrafts().filter((draft) => !isStored(draft, wasAllSaved));
    work = { edits, undone: [], savedFile: null, savedAt: null };
    keepWork();
  }
  addEventListener("storage", (event) => event.key === STORAGE_KEY && readWork());
  addEventListener("beforeunload", (event) => hasUnsavedDrafts() && event.preventDefault());
}
