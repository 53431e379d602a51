// What the user is looking at. The map, the timeline and the sidebar talk to each other only through this.

export const state = {
  track: null, // the one on the timeline
  isFocused: false, // the map fades the other tracks
  window: null, // the first and last time on the timeline
  selection: null, // the first and last fix of a stretch to label
  pointed: null, // the track and fix under the pointer
  hiddenLabels: new Set(),
  drafts: new Map(), // by trajectory name, the examples made on this page
};

const watchers = [];

export function watch(keys, react) {
  watchers.push({ keys, react });
}

export function update(changes) {
  Object.assign(state, changes);
  for (const { keys, react } of watchers) {
    if (keys.some((key) => key in changes)) react(changes);
  }
}

export function chooseTrack(track, changes = {}) {
  update({
    track,
    window: [track.start, track.end],
    selection: null,
    pointed: null,
    isFocused: true,
    ...changes,
  });
}

/** The nearest window of times that lies within the chosen track. */
export function windowWithin([first, last]) {
  const { start, end } = state.track;
  const length = Math.min(last - first, end - start);
  const from = Math.max(start, Math.min(first, end - length));
  return [from, from + length];
}
