// Shows the keyspaces. Their names arrive quoted for CQL.
import { button, byId, html, table } from "./dom.js";
import { plural } from "./format.js";
import { runInBox } from "./query.js";

/** @typedef {{name: string, base?: string, building?: boolean, columns: {name: string, type: string, role?: string, descending?: boolean, indexes?: string[]}[]}} Table */

function role({ role, descending, indexes = [] }) {
  const part = { partition_key: "partition key", clustering: descending ? "clustering ↓" : "clustering ↑", static: "static" }[role];
  return [part, ...indexes.map(name => `index ${name}`)].filter(Boolean).join(", ");
}

/** @param {Table} described @param {Node[]} extras */
function card({ name, columns }, extras) {
  const rows = columns.map(column => [column.name, html("span.mono.muted", column.type), role(column)]);
  return html("section.card", html("h3", html("span", name), extras), html("div.scroll", table([[], [], []], rows)));
}

/** @param {{name: string, replicas: number, tables?: Table[], types?: Table[]}} keyspace */
function section({ name, replicas, tables = [], types = [] }) {
  const link = (label, statement) => button("button.link", label, () => runInBox(statement));
  return html("section",
    html("h2", name, html("small", `${plural(tables.filter(t => !t.base).length, "table")}, replication factor ${replicas}`)),
    html("div.tables",
      tables.map(t => card(t, [
        ...t.base ? [html("small", `view of ${t.base}${t.building ? ", being built" : ""}`)] : [],
        link("Describe", `DESCRIBE ${t.base ? "MATERIALIZED VIEW" : "TABLE"} ${name}.${t.name}`),
        link("Rows", `SELECT * FROM ${name}.${t.name}`)])),
      types.map(t => card(t, [html("small", "type"), link("Describe", `DESCRIBE TYPE ${name}.${t.name}`)]))));
}

/** @param {object[]} keyspaces */
export function showSchema(keyspaces) {
  const none = html("p.empty", "There are no keyspaces yet. Create one on the CQL page.");
  byId("schema-view").replaceChildren(...keyspaces.length ? keyspaces.map(section) : [none]);
}
