// One creature's page in the field guide.

function creatureSheet(creature) {
  const { id, entry, way, traits, rule, lineage } = creature;
  const [text, said] = [JSON.stringify(entry), el("span", { class: "faint", role: "status" })];
  const source = el("details", {}, el("summary", {}, "Its entry in creatures.json"), el("code", {}, text));
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => fill(said, "Copied: paste it into Chan's Lenia."),
      () => ((source.open = true), fill(said, "The browser refused: copy it from below.")),
    );
  const channels = entry.cells instanceof Array ? entry.cells.length : 1;
  const inWords = ({ rings, growth_centre, growth_width, weight, reach, source, target }) =>
    `m ${figure(growth_centre)}, s ${figure(growth_width)}, b ${rings.map((height) => +height.toFixed(2)).join(" ")}` +
    (rule.kernels.length > 1 ? `, h ${weight.toFixed(2)}, r ${reach.toFixed(2)}` : "") +
    (channels > 1 ? `, ${source} → ${target}` : "");
  const part = (title, ...rest) => el("div", {}, el("h3", {}, title), ...rest);
  return el(
    "div",
    { class: "sheet" },
    el(
      "div",
      { class: "wide row" },
      el("h2", { tabindex: -1 }, `${entry.code}: ${entry.name}`),
      el("button", { onclick: () => go({ id: null }) }, "Close"),
    ),
    el("div", { class: "stack" }, player(creature), run.guide.other && part(`In ${run.guide.other.name}`, comparison(creature))),
    el(
      "div",
      {},
      el("div", { class: "row copy" }, el("button", { class: "action", id: "copy", onclick: copy }, "Copy"), said),
      table([
        ["way of life", [dot(WAY_COLOURS[way]), way]],
        isStarred(id) && ["★", run.stars[id] || "starred"],
        run.nodes.length > 1 && ["leaf", run.nodes[run.leaf[id]].name],
        ...Object.entries(TRAITS).map(([name, meaning]) => [name, el("span", { class: "trait" }, String(+traits[name].toFixed(3)), el("small", { class: "faint" }, meaning))]),
      ]),
      part("Rule", table([
        ["world", `R ${rule.radius}, T ${rule.time_scale}, ${rule.kernels[0].core} core, ${rule.growth} growth`],
        ...rule.kernels.map((kernel, index) => [rule.kernels.length > 1 ? `kernel ${index}` : "kernel", inWords(kernel)]),
      ])),
      part("Track", trackOf(creature)),
    ),
    el("div", { class: "wide" }, el("h3", {}, "Ancestry"), ancestry(id, ...lineage), source),
  );
}

function trackOf({ track, field }) {
  const spans = [1, 0].map((axis) => track.map((point) => point[axis])).map((values) => [Math.min(...values), Math.max(...values)]);
  const scale = Math.min(...[320, 140].map((room, axis) => room / Math.max(spans[axis][1] - spans[axis][0], field)));
  const place = ([y, x]) => [x, y].map((value, axis) => [180, 80][axis] + scale * (value - (spans[axis][0] + spans[axis][1]) / 2));
  const [cx, cy] = place(track[0]);
  return el(
    "figure",
    {},
    el(
      "svg",
      { class: "chart track", viewBox: "0 0 360 170", role: "img", "aria-label": "The path of its centre" },
      el("path", { d: `M${track.map((point) => place(point).join(" ")).join("L")}` }),
      el("circle", { cx, cy, r: 3.5 }),
      el("line", { x1: 6, x2: 6 + scale, y1: 164, y2: 164 }),
      el("text", { x: 10 + scale, y: 168 }, "R"),
    ),
    el("figcaption", {}, `Its centre over ${track.length - 1} units of time, from the dot.`),
  );
}

function comparison(creature) {
  const other = neighbourOf(creature);
  if (!other) return faint("It has no creature that passes the test.");
  const verdict = isNew(creature) ? "It has none of this kind. The nearest is " : "It has this kind: ";
  const numbers = ["mass", "gyration", "speed"].map((name) => `${name} ${+other.traits[name].toFixed(2)}`).join(", ");
  return el(
    "div",
    { class: "neighbour" },
    el("img", { src: other.picture, alt: "" }),
    el("div", {}, el("p", {}, verdict, el("b", {}, `${other.code} ${other.name}`.trim() || "unnamed"), "."), faint(numbers)),
  );
}

function ancestry(id, founder, depth) {
  const line = [];
  for (let above = run.parent[id]; above >= 0; above = run.parent[above]) line.push(above);
  if (!line.length) return faint("None: it grew from a first body, not from another creature.");
  const from = depth ? `Generation ${depth} from the first body ${founder}. ` : "";
  return [faint(`${from}From its parent back:`), el("div", { class: "lineage" }, line.slice(0, MOST_ANCESTORS).map((above) => tile(above)))];
}

// The creature, run in the page. It stops by itself once it has left the page.
function player({ entry, rule, field }) {
  const kernels = structuredClone(rule.kernels);
  const cells = [entry.cells].flat().map(decodeCells);
  let [world, owed, before] = [new World(cells, rule, kernels), 0, performance.now()];
  const canvas = el("canvas", { width: 512, height: 512, role: "img", "aria-label": "The creature, live" });
  const clock = el("span", { class: "faint", id: "clock" });
  const draw = () => {
    world.draw(canvas, Math.min(1.25 * field * rule.radius, world.side));
    fill(clock, `${whole(world.updates)} updates${world.mass < 1 ? ", dead" : ""}`);
  };
  const tick = (now) => {
    if (!canvas.isConnected || !dialog.open) return;
    owed = isPlaying ? Math.min(owed + (3 * rule.time_scale * (now - before)) / 1000, rule.time_scale) : 0;
    const isDue = owed >= 1;
    for (before = now; owed >= 1 && performance.now() < now + 30; owed--) world.update();
    if (isDue) draw();
    requestAnimationFrame(tick);
  };

  const which = el("select", { "aria-label": "Kernel", onchange: () => drawSliders() }, kernels.map((_, index) => el("option", { value: index }, `kernel ${index}`)));
  const sliders = el("div", { class: "sliders" });
  const slider = ([symbol, gene]) => {
    const [own, kernel] = [rule.kernels[which.value][gene], kernels[which.value]];
    const shown = el("output", {}, figure(kernel[gene]));
    const oninput = ({ target }) => fill(shown, figure((kernel[gene] = (own * target.value) / 100)));
    const input = el("input", { type: "range", name: symbol, min: 50, max: 150, step: 0.5, value: (100 * kernel[gene]) / own, oninput });
    return el("label", { class: "row" }, symbol, input, shown);
  };
  const drawSliders = () => fill(sliders, Object.entries(GENES).map(slider));
  const restart = () => ((world = new World(cells, rule, kernels)), draw());
  const reset = () => (Object.assign(kernels, structuredClone(rule.kernels)), drawSliders(), restart());
  drawSliders();
  draw();
  requestAnimationFrame(tick);
  const buttons = [el("span", { class: "player" }, playButton()), el("button", { onclick: restart }, "Restart"), el("button", { onclick: reset }, "Reset the rule")];
  return el("div", { class: "views" }, canvas, el("div", { class: "row" }, buttons, kernels.length > 1 && which, clock), sliders);
}
