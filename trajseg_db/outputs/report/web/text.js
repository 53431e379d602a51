// Elements and wording. Users' text only ever enters the page as text nodes. Times are microseconds since 1970.

export const SECOND = 1e6;
export const DAY = 86400; // seconds

export const byId = (id) => document.getElementById(id);

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

export const swatch = (colour) => element("span", { class: "swatch", style: `background: ${colour}` });
export const code = (text) => element("code", {}, text);

// Halves go to the even digit, as in the figures that the commands print.
const formats = [0, 1, 2].map(
  (digits) =>
    new Intl.NumberFormat("en", {
      minimumFractionDigits: digits,
      maximumFractionDigits: digits,
      roundingMode: "halfEven",
    }),
);
export const number = (value, digits = 0) => formats[digits].format(value);
export const rounded = (value) => (Math.abs(value) >= 100 ? number(value) : String(+value.toPrecision(3)));
export const percent = (share) => `${number(100 * share, 1)}%`;
export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
export const distance = (metres) =>
  metres < 1000 ? `${rounded(metres)} m` : `${number(metres / 1000, 1)} km`;

export function duration(seconds) {
  if (seconds < 120) return `${number(seconds)} s`;
  return seconds < 7200 ? `${number(seconds / 60)} min` : `${number(seconds / 3600, 1)} h`;
}

/** As `duration`, but in days where hours would be hard to picture. */
export const span = (seconds) =>
  seconds < 3 * DAY ? duration(seconds) : `${rounded(+(seconds / DAY).toFixed(1))} days`;

/** ISO 8601 in UTC, to the microsecond where that is needed. */
export function isoTime(time) {
  const fraction = ((time % SECOND) + SECOND) % SECOND;
  const whole = new Date((time - fraction) / 1000).toISOString().slice(0, 19);
  return fraction ? `${whole}.${String(fraction).padStart(6, "0")}Z` : `${whole}Z`;
}

export const day = (time) => isoTime(time).slice(0, 10);
export const instant = (time) => isoTime(time).slice(0, 19).replace("T", " ");
export const days = (first, last) =>
  day(first) === day(last) ? day(first) : `${day(first)} to ${day(last)}`;

/** Shows lines beside the pointer, or with no event hides them. */
export function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !event;
  if (!event) return;
  tip.replaceChildren(...lines.map((line) => element("div", {}, line)));
  const fitsRight = event.clientX + tip.offsetWidth + 30 < innerWidth;
  tip.style.left = `${Math.max(0, event.clientX + (fitsRight ? 14 : -14 - tip.offsetWidth))}px`;
  tip.style.top = `${Math.max(0, event.clientY - tip.offsetHeight - 12)}px`;
}
