// The map: a tile for each branch of the tree, with an area in proportion to its nodes.

const TILE_AREA = 13000; // square pixels, on average
const HUES = 7;
const LINE_HEIGHT = 17;
const MOST_LINES = 8;

/** The branches from left to right, after splitting the largest while `goOn(largest, count)`. */
function frontier(top, goOn) {
  const branches = [top];
  for (;;) {
    const splits = branches.filter((branch) => branch.children.length);
    const largest = splits.reduce((a, b) => (b.size > a.size ? b : a), splits[0]);
    if (!largest || !goOn(largest, branches.length)) return branches;
    branches.splice(branches.indexOf(largest), 1, ...largest.children);
  }
}

/** The main parts of a view. Each gets a hue, in the map and along the matrix. */
function regionsOf(view) {
  return frontier(
    view,
    (largest, count) => count < HUES && (count < 2 || largest.size > view.size / 6),
  );
}

/** Boxes for the items in their order, by halving their size across the longer side. */
function laidOut(items, box) {
  if (items.length === 1) return [[items[0], box]];
  const total = sum(items.map((item) => item.size));
  let [count, size] = [1, items[0].size];
  while (count < items.length - 1 && size + items[count].size / 2 < total / 2)
    size += items[count++].size;
  const share = total ? size / total : 0.5;
  const [start, length] = box.width > 1.8 * box.height ? ["left", "width"] : ["top", "height"];
  const first = box[length] * share;
  return [
    ...laidOut(items.slice(0, count), { ...box, [length]: first }),
    ...laidOut(items.slice(count), {
      ...box,
      [start]: box[start] + first,
      [length]: box[length] - first,
    }),
  ];
}

function tileLabel(tree, branch, { width, height }) {
  const isUpright = width < 70 && height > 1.5 * width;
  const [length, depth] = isUpright ? [height, width] : [width, height];
  if (length < 40 || depth < 22) return null;
  const lines = Math.floor((depth - 10) / LINE_HEIGHT);
  const names = tree.labelsOf(branch, Math.max(1, Math.min(MOST_LINES, lines - 1)));
  const count = branch.last - branch.first + 1;
  const footing =
    lines > 1 && el("small", {}, count > 1 ? `${number(count)} clusters` : `#${branch.first}`);
  return el("span", { class: isUpright ? "upright" : null }, names.map(nameOf), footing);
}

function tile(tree, branch, box, hue) {
  const place = Object.entries(box).map(([side, pixels]) => [side, `${pixels}px`]);
  const about = `${branch.title}, ${counted(branch.size, "node")}: ${tree.gist(branch)}`;
  const isChosen = tree.chosen !== tree.view && contains(branch, tree.chosen);
  return button(tileLabel(tree, branch, box), () => tree.open(branch), {
    class: `tile hue${hue} ${branch.children.length ? "branch" : "leaf"}`,
    style: Object.fromEntries(place),
    title: about,
    "aria-label": about,
    "aria-current": isChosen,
    "data-clusters": branch.numbers,
    tabindex: -1,
  });
}

/** The map is one stop for the Tab key; arrows move among its tiles. */
function onMapKey(tree, event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (step) (step > 0 ? event.target.nextSibling : event.target.previousSibling)?.focus();
  else if (event.key === "Escape") tree.zoomOut();
  else return;
  event.preventDefault();
}

function clusterMap(tree) {
  const map = el("div", {
    class: "map",
    role: "group",
    "aria-label": "Map of the clusters. Arrows move, Enter opens, and Escape zooms out.",
    onkeydown: (event) => onMapKey(tree, event),
  });
  const tilesOf = (view) => {
    const room = Math.max(2 * HUES, (map.clientWidth * map.clientHeight) / TILE_AREA);
    return frontier(view, (_, count) => count < room);
  };

  function draw() {
    const hadFocus = map.contains(document.activeElement);
    const whole = { left: 0, top: 0, width: map.clientWidth, height: map.clientHeight };
    const branches = tilesOf(tree.view);
    const tiles = laidOut(regionsOf(tree.view), whole).flatMap(([region, box], hue) => {
      const inside = branches.filter((branch) => contains(region, branch));
      return laidOut(inside, box).map((pair) => tile(tree, ...pair, hue));
    });
    refill(map, tiles);
    const stop = map.querySelector("[aria-current=true]") ?? tiles[0];
    stop.tabIndex = 0;
    if (hadFocus) stop.focus({ preventScroll: true });
  }

  onWidth(map, draw);
  return { element: map, draw, tilesOf };
}
