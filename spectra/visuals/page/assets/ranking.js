// PageRank scores: the top list, the totals by host, and how far to trust them.

function topList(columns) {
  const { score, node, side } = Object.fromEntries(columns);
  const list = [
    { label: "Rank", values: score.map((_, k) => k + 1) },
    ...(side ? [{ label: "Side", values: side }] : []),
    { label: "Name", values: node },
    barColumn("Score", score, (value) => (value < 1e-4 ? number(value, 4) : value.toPrecision(4))),
  ];
  return card("Top list", null, dataTable(list, { label: "Top list", search: "Find a name" }));
}

function hostCard({ count, host, pages, score }) {
  const columns = [
    { label: "Host", values: host },
    { label: "Pages", values: pages },
    barColumn("Share", score, percent),
  ];
  return card(
    "Totals by host",
    `${counted(count, "host")}, with their shares of the score of every page in the file.`,
    dataTable(columns, { label: "Totals by host", pageSize: 10, search: "Find a host" }),
  );
}

function curveCard({ curve, zeros }) {
  const chart = lineChart({
    xs: curve.rank,
    ys: curve.score,
    xLabel: "rank",
    yLabel: "score",
    xAxis: logAxis,
    describe: (k) => `${counted(curve.rank[k], "node")} at ${number(curve.score[k], 3)} or more`,
  });
  const unreached = zeros ? ` Not drawn: ${counted(zeros, "node")} with a score of 0.` : "";
  return card("How the score falls off", `Over every node in the file.${unreached}`, chart);
}

function assurance({ proven, run }) {
  if (proven === null)
    return "This file does not keep its error bound; an .h5 result or a record does.";
  const bound = `The errors of all the scores add up to ${upperBound(run.figures.error_bound)} at most`;
  if (proven === 0) return `${bound}. The first two scores are closer than that.`;
  return `${bound}, which proves the first ${proven === 1 ? "place" : `${number(proven)} places`}.`;
}

function rankingView(section) {
  const { figures, history } = section.run;
  const { score } = Object.fromEntries(section.columns);
  const leaders = Math.min(10, score.length);
  return [
    section.pagerank &&
      el(
        "p",
        { class: "lede" },
        "A node's score is the share of time that a reader who follows links at random spends there. ",
        assurance(section),
      ),
    facts([
      [section.pagerank ? "Nodes" : "Nodes in the file", number(figures.nodes ?? section.rows)],
      ["Links", number(figures.edges)],
      [`Score of the top ${leaders}`, section.pagerank ? percent(sum(score.slice(0, leaders))) : null],
      ["Damping", number(figures.damping)],
      ["Error bound", upperBound(figures.error_bound)],
    ]),
    topList(section.columns),
    section.hosts && hostCard(section.hosts),
    el("div", { class: "pair" }, curveCard(section), history && convergenceCard(section.run)),
  ];
}
