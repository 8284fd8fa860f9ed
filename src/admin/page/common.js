// Requests, and the building of elements. Data only ever becomes text nodes, never markup.

const PATIENCE_MS = 8000;

export const byId = (id) => document.getElementById(id);

export class Refused extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

export async function ask(path, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Refused(response.status, await response.text());
  return response.json();
}

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child != null));
  return made;
}

export const span = (className, text) => element("span", className, text);

/** Leaves alone what has not changed or is selected, so that an error can be copied. */
export function show(parent, ...children) {
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(parent, true)) return;
  const next = parent.cloneNode(false);
  next.append(...children);
  if (!next.isEqualNode(parent)) parent.replaceChildren(...next.childNodes);
}

/** Each column is a heading, a class, and a function from a row to its cell. */
export function table(columns, rows, otherwise) {
  if (rows.length === 0) return element("p", "quiet", otherwise);
  const headings = columns.map(([heading, className]) => element("th", className, heading));
  const line = (row) => element("tr", "", ...columns.map(([, className, cell]) => element("td", className, cell(row))));
  const head = element("thead", "", element("tr", "", ...headings));
  return element("table", "", head, element("tbody", "", ...rows.map(line)));
}

export function letterTable(letters) {
  const place = ({ source, origin, line }) => [source, origin, line && `line ${line}`].filter(Boolean).join(", ");
  const reason = (letter) => (letter.delivered ? `Sent without a value: ${letter.reason}` : letter.reason);
  const columns = [
    ["Time", "", (letter) => new Date(letter.time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" })],
    ["Reason", "prose", (letter) => element("div", "", reason(letter), span("below", place(letter)))],
    ["Record", "prose", (letter) => element("code", "", letter.record)],
  ];
  return table(columns, letters, "There are none.");
}

export const notes = (lines) => lines.map((line) => element("li", "", line));

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (number) => number.toLocaleString("en");
export const brief = (number) => compact.format(number < 10 ? Math.round(number * 10) / 10 : Math.round(number));
export const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

export function bytes(number) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(number, 1) * 1.0005) / 3));
  return `${brief(number / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"]];
  const [size, unit] = units.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}
