// The page: a section for each result.

function tableView({ rows, columns }) {
  const table = dataTable(plainColumns(columns), { label: "The result", pageSize: 25 });
  return card(counted(rows, "row"), null, table);
}

function graphView({ nodes, links, isolated, columns }) {
  return [
    facts([
      ["Nodes", number(nodes)],
      ["Links", number(links)],
      ["Nodes without links", number(isolated)],
    ]),
    card(
      "The best linked nodes",
      null,
      dataTable(plainColumns(columns), { label: "Best linked nodes" }),
    ),
  ];
}

const KINDS = {
  tree: ["Clusters", treeView],
  ranking: ["PageRank", rankingView],
  table: ["Table", tableView],
  graph: ["Graph", graphView],
  record: ["Run", ({ run }) => run.history && convergenceCard(run)],
};

function headingOf({ kind, run, pagerank }) {
  if (pagerank === false) return "Scores";
  const command = ["table", "record"].includes(kind) && run.figures.command;
  return command ? `${KINDS[kind][0]} of spectra ${command}` : KINDS[kind][0];
}

function omissions(sentences) {
  const marked = (part, k) => (k % 2 ? el("code", {}, part.replaceAll("`", "")) : part);
  const item = (sentence) => el("li", {}, sentence.split(/(`.*?`|--\w+)/).map(marked));
  return el(
    "div",
    { class: "left-out" },
    el("h3", {}, "What this page leaves out"),
    el("ul", {}, sentences.map(item)),
  );
}

function sectionView(section, k) {
  return el(
    "section",
    { id: `part-${k}`, class: section.kind },
    el("h2", {}, headingOf(section), " ", el("small", {}, nameOf(section.file))),
    KINDS[section.kind][1](section),
    section.run && runCards(section.run),
    section.left_out.length > 0 && omissions(section.left_out),
  );
}

const { title, version, sections } = JSON.parse(document.getElementById("data").textContent);
const contents = sections.map((section, k) =>
  el("a", { href: `#part-${k}` }, nameOf(section.file)),
);
document.body.append(
  el(
    "header",
    {},
    el("h1", {}, nameOf(title)),
    sections.length > 1 && el("nav", { "aria-label": "Contents" }, contents),
  ),
  el("main", {}, sections.map(sectionView)),
  el(
    "footer",
    { class: "quiet" },
    `Made by spectra ${version}. This file is complete in itself, and needs no network.`,
  ),
);
