// A quality-diversity run: the heat map of fitness, and its curves.

const HEAT = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const isReplaced = (id) => !(id in run.parent);

function heat(share) {
  const at = Math.min(Math.max(share, 0), 1) * (HEAT.length - 1);
  const below = Math.min(Math.floor(at), HEAT.length - 2);
  return `rgb(${HEAT[below].map((value, channel) => value + (at - below) * (HEAT[below + 1][channel] - value))})`;
}

// The first two axes of the grid. A grid over positions is turned as the picture of the world is.
function gridView({ low, high, bins, names }) {
  const isPosition = run.scene && String(names) === "position";
  const [bottom, top] = low.length > 1 ? [low[1], high[1]] : [-1, 1];
  const isDownwards = isPosition && run.scene.view[2] > run.scene.view[3];
  const titles = isPosition ? ["x", "y"] : names?.length === low.length ? names : ["axis 0", "axis 1"];
  const spans = low.slice(0, 2).map((from, axis) => `${axis ? (isDownwards ? "Down" : "Up") : "Across"}: ${titles[axis]}, ${figure(from)} to ${figure(high[axis])}.`);
  return {
    view: [low[0], high[0], ...(isDownwards ? [top, bottom] : [bottom, top])],
    cells: bins && [bins[0], bins[1] ?? 1],
    words: spans.join(" ") + (low.length > 2 ? " Each place shows its fittest, over the other axes." : ""),
  };
}

function heatMap() {
  const { fitness, places, axes, grid } = run.elites;
  const { view, cells, words } = grid
    ? gridView(grid)
    : axes === "position"
      ? { view: run.scene.view, words: "Each elite is where it ended." }
      : { words: "Each elite is at its code, on the two main axes." };
  const centre = (value, axis) => {
    if (!cells || axis >= grid.low.length) return value;
    const width = (grid.high[axis] - grid.low[axis]) / cells[axis];
    const cell = Math.min(Math.max(Math.floor((value - grid.low[axis]) / width + 1e-6), 0), cells[axis] - 1);
    return grid.low[axis] + (cell + 0.5) * width;
  };
  // The fittest come last, and so win a place that several share.
  const rising = [...run.ids].sort((a, b) => fitness[a] - fitness[b]);
  const winners = new Map(rising.map((id) => [String(places[id].map(centre)), id]));
  const ids = rising.filter((id) => winners.get(String(places[id].map(centre))) === id);
  const [least, most] = [fitness[ids[0]], fitness[ids.at(-1)]];
  const paint = (id) => heat((fitness[id] - least) / (most - least || 1));
  const backdrop = run.scene && String(view) === String(run.scene.view) && run.scene.picture;
  const scale = el("i", { style: `background:linear-gradient(to right,${HEAT.map((rgb) => `rgb(${rgb})`)})` });
  return card(
    "Fitness",
    scatter(ids, ids.map((id) => places[id].map(centre)), paint, view, backdrop, cells),
    el("p", { class: "scale faint" }, figure(least), scale, figure(most)),
    faint(words, " Click one to open it. ", run.totals.outside > 0 && `${whole(run.totals.outside)} codes lay outside, and count at the edge.`),
  );
}

function drawElites() {
  find("#elites").hidden = !run.elites || "kinds" in run.totals;
  if (find("#elites").hidden) return;
  const compact = (value) => value.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 5 });
  const progress = (title, name, format, isFree) => card(title, curve(run.curves[name], format, [480, 140], isFree));
  fill(
    find("#elites .pair"),
    run.elites.places && heatMap(),
    el(
      "div",
      { class: "stack" },
      progress("Coverage", "coverage", (share) => `${+(100 * share).toPrecision(3)}%`),
      progress("QD score", "qd_score", compact),
      progress("Best fitness", "best_fitness", compact, true),
    ),
  );
}
