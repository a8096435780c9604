// A table that sorts and searches all of its rows, and draws only a page of them.

const collator = new Intl.Collator("en", { numeric: true });

function compared(a, b) {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return typeof a === "number" ? a - b : collator.compare(a, b);
}

/** Text that is all numbers sorts by value. */
function sortKeys(values) {
  const numbers = values.map(Number);
  return numbers.every(Number.isFinite) ? numbers : values;
}

/** A column has a `label` and `values`, and may say how to `show` a value, given it and its row. */
function dataTable(columns, { label, pageSize = 15, search = "Search" }) {
  const rows = columns[0].values.map((_, row) => row);
  const isNumeric = (column) => column.values.some((value) => typeof value === "number");
  const styles = columns.map((column) => (isNumeric(column) ? "number" : "text"));
  const body = el("tbody");
  const status = el("span", { class: "quiet", role: "status" });
  let [matches, query, page, texts] = [rows, "", 0, null];

  const turn = (pages) => () => {
    page = Math.max(0, Math.min(page + pages, Math.ceil(matches.length / pageSize) - 1));
    draw();
  };
  const [previous, next] = [button("Previous", turn(-1)), button("Next", turn(1))];

  function cell(column, k, row) {
    const value = column.values[row];
    const show = column.show ?? (typeof value === "number" ? () => number(value) : linkOrName);
    return el("td", { class: styles[k] }, show(value, row));
  }

  function draw() {
    const start = page * pageSize;
    const shown = matches.slice(start, start + pageSize);
    refill(
      body,
      shown.map((row) =>
        el(
          "tr",
          {},
          columns.map((column, k) => cell(column, k, row)),
        ),
      ),
    );
    status.textContent = shown.length
      ? `${number(start + 1)}–${number(start + shown.length)} of ${number(matches.length)}`
      : "No rows" + (query ? " on this page match" : "");
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", start + pageSize >= matches.length);
  }

  /** A whole name comes first, or "7" would be lost among "17" and "70". */
  function filter() {
    const searched = columns.filter((_, k) => styles[k] === "text");
    if (query)
      texts ??= columns[0].values.map((_, row) => searched.map((c) => folded(c.values[row])));
    const closenessOf = (row) => Math.min(...texts[row].map((text) => closeness(query, text)));
    matches = query ? closestFirst(rows, (row) => [0, 1, 1][closenessOf(row)]) : rows;
    page = 0;
    draw();
  }

  function sortBy(k) {
    const values = sortKeys(columns[k].values);
    const isSortedBy = (sign) =>
      rows.every((r, j) => !j || sign * compared(values[rows[j - 1]], values[r]) <= 0);
    const usual = styles[k] === "number" ? -1 : 1;
    const earlier = { ascending: 1, descending: -1 }[heads[k].getAttribute("aria-sort")];
    const sign = earlier ? -earlier : isSortedBy(usual) ? -usual : usual;
    rows.sort((a, b) => sign * compared(values[a], values[b]) || a - b);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[k].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    filter();
  }

  const heads = columns.map((column, k) =>
    el(
      "th",
      { scope: "col", class: styles[k] },
      button(nameOf(column.label), () => sortBy(k)),
    ),
  );
  const grid = el("table", { "aria-label": label }, el("thead", {}, el("tr", {}, heads)), body);
  const isLong = rows.length > pageSize;
  draw();
  return el(
    "div",
    { class: "table" },
    isLong &&
      search !== null &&
      styles.includes("text") &&
      searchBox(search, (text) => ((query = text), filter())),
    el("div", { class: "scroller" }, grid),
    isLong && el("div", { class: "pager" }, status, previous, next),
  );
}

/** The columns of a result, from pairs of a name and its values. */
function plainColumns(pairs) {
  return pairs.map(([label, values]) => ({ label, values }));
}

/** A column of shares, each with a bar. The longest bar stands for `full`. */
function barColumn(label, values, format, full = values.reduce((a, b) => Math.max(a, b), 0)) {
  return { label, values, show: (value) => [format(value), bar(value / (full || 1))] };
}
