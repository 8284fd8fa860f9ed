// The box that shows what the running config makes of pasted lines.

import { ask, byId, count, element, letterTable, notes, span, table } from "./common.js";

export function offerSources(names) {
  const select = byId("source");
  if ([...select.options].map((option) => option.value).join("\n") !== names.join("\n")) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
}

function rowTable({ name, target, count: made, columns, rows }) {
  const column = ({ name, type }, index) => [
    element("div", "", name, span("below", type)),
    "cell",
    (row) => row[index] ?? span("quiet", "null"),
  ];
  const cut = made > rows.length ? `, of which the first ${rows.length}` : "";
  return [
    element("h3", "", name, span("quiet", ` at ${target}: ${count(made, "row")}${cut}`)),
    element("div", "scrolls", table(columns.map(column), rows)),
  ];
}

async function preview() {
  const path = `api/preview?${new URLSearchParams({ source: byId("source").value })}`;
  const { tables, letters, notices } = await ask(path, { method: "POST", body: byId("sample").value });
  return [
    ...(tables.length ? tables.flatMap(rowTable) : [element("h3", "", "No rows")]),
    ...(letters.length ? [element("h3", "", "Dead letters"), element("div", "scrolls", letterTable(letters))] : []),
    element("ul", "notes", ...notes(notices)),
  ];
}

byId("preview").addEventListener("submit", async (event) => {
  event.preventDefault();
  byId("result").replaceChildren(...(await preview().catch((error) => [element("p", "bad", error.message)])));
});
