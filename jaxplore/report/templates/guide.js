// The field guide: a wall of creatures in motion, its controls, and the map of m and s.

const WAYS = {
  gliding: "They travel in a straight line.",
  circling: "They circle, or wander.",
  spinning: "They turn on the spot.",
  pulsing: "They stay in one place, and keep changing.",
  still: "They stay as they are.",
};
const WAY_COLOURS = { gliding: 1, circling: 3, spinning: 4, pulsing: 5, still: 0 };
const TRAITS = {
  mass: "the sum of its cells, over R²",
  gyration: "its mass's distance from its centre, in R",
  elongation: "its length over its width",
  speed: "in R for each unit of time",
  straightness: "how far it gets, over its path's length",
  pulse: "how much its mass varies, as a share",
  travel: "its farthest in the test, in R",
  spin: "turns in a unit of time",
  activity: "the share of it that changes in a unit",
};
const GENES = { m: "growth_centre", s: "growth_width" };
const FIRST_SHOWN = 16;
const opened = new Set();

const creatureOf = (id) => run.guide.creatures.find((creature) => creature.id === id);
const valueOf = (creature, name) => creature.traits[name] ?? creature.rule.kernels[0][GENES[name]];
const neighbourOf = (creature) => run.guide.other?.creatures[creature.nearest];
const isNew = (creature) => String(neighbourOf(creature)?.kind) !== String(creature.kind);
const controls = () => find("#guide form").elements;

// The dots lie still on the plane, so they drift back as the camera follows the creature.
function clip({ strip, field, shift }) {
  const [down, across] = shift.map((length) => `${(-100 * length) / field}cqw`);
  const style = `--pictures:${run.guide.pictures};--down:${down};--across:${across};--dots:${100 / field}cqw`;
  return el("span", { class: "clip", style }, el("img", { src: strip, alt: "", loading: "lazy" }));
}

function creatureTile(creature, detail = "") {
  const { id, entry } = creature;
  const mark = run.guide.other && isNew(creature) && el("b", { class: "new" }, "new");
  return el(
    "button",
    { class: "tile", "data-id": id, onclick: () => openDiscovery(id) },
    clip(creature),
    el("span", {}, el("b", {}, `${isStarred(id) ? "★ " : ""}${entry.code}`), " ", mark, detail && ` ${detail}`),
    el("span", {}, entry.name),
  );
}

function chosenCreatures() {
  const { sort, order, trait, least, most, words, unmatched } = controls();
  const wanted = words.value.toLowerCase().split(/\s+/);
  const isWanted = (creature) =>
    !(valueOf(creature, trait.value) < least.valueAsNumber || valueOf(creature, trait.value) > most.valueAsNumber) &&
    wanted.every((word) => `${creature.entry.code} ${creature.entry.name} ${creature.way}`.toLowerCase().includes(word)) &&
    (!unmatched.checked || isNew(creature));
  const listed = run.guide.creatures.filter(isWanted);
  order.disabled = !sort.value;
  return sort.value ? listed.sort((a, b) => order.value * (valueOf(a, sort.value) - valueOf(b, sort.value))) : listed;
}

function drawWall() {
  const [listed, by] = [chosenCreatures(), controls().sort.value];
  const group = ([way, meaning]) => {
    const all = listed.filter((creature) => creature.way === way);
    const shown = opened.has(way) ? all : all.slice(0, FIRST_SHOWN);
    const toggle = () => (opened.delete(way) || opened.add(way), keepingFocus(drawWall));
    const more = el("button", { "data-filter": way, onclick: toggle }, opened.has(way) ? "Show fewer" : `Show all ${whole(all.length)}`);
    return all.length > 0 && el(
      "div",
      { class: "way", "data-way": way },
      el("div", { class: "row" }, el("h3", {}, dot(WAY_COLOURS[way]), way), faint(`${whole(all.length)}. ${meaning}`), all.length > FIRST_SHOWN && more),
      el("div", { class: "wall" }, shown.map((creature) => creatureTile(creature, by && `${by} ${figure(valueOf(creature, by))}`))),
    );
  };
  const nothing = run.guide.count ? "No creature fits these filters." : "No creature has been found: a larger budget may find some.";
  fill(find("#walls"), Object.entries(WAYS).map(group), !listed.length && faint(nothing));
  fill(find("#guide output"), `${whole(listed.length)} of ${whole(run.guide.creatures.length)}`);
  const progress = run.curves.kinds.length > 0 && card("Kinds found", curve(run.curves.kinds, whole, [480, 360]));
  fill(find("#guide .pair"), run.guide.count > 0 && growthMap(new Set(listed)), progress);
}

function growthMap(listed) {
  const { creatures } = run.guide;
  const [across, up] = ["m", "s"].map((name) => ticks(Math.max(...creatures.map((creature) => valueOf(creature, name)))));
  const [x, y] = [(m) => 48 + (408 * m) / across.at(-1), (s) => 324 - (314 * s) / up.at(-1)];
  const label = (text, left, top, anchor = "middle") => el("text", { x: left, y: top, "text-anchor": anchor }, text);
  const point = (creature) =>
    el("circle", {
      cx: x(valueOf(creature, "m")),
      cy: y(valueOf(creature, "s")),
      r: 2.6,
      style: `fill:${colour(WAY_COLOURS[creature.way])};${listed.has(creature) ? "opacity:.8;cursor:pointer" : "opacity:.07;pointer-events:none"}`,
      onclick: () => openDiscovery(creature.id),
    });
  return card(
    "Where they live",
    el(
      "svg",
      { class: "chart", viewBox: "0 0 480 360", role: "img", "aria-label": "The growth centre and width of each creature" },
      up.map((s) => [el("line", { x1: x(0), x2: x(across.at(-1)), y1: y(s), y2: y(s) }), label(String(s), 42, y(s) + 4, "end")]),
      across.map((m) => label(String(m), x(m), 340)),
      [label("m", 252, 357), label("s", 6, 170)],
      creatures.map(point),
    ),
    faint(`The centre m and the width s of each one's growth${creatures[0].rule.kernels.length > 1 ? ", in its first kernel" : ""}. Click one.`),
  );
}

function drawGuide() {
  const { creatures, count, other } = run.guide;
  const options = () => [...Object.keys(TRAITS), ...Object.keys(GENES)].map((name) => el("option", {}, name));
  fill(controls().sort, el("option", { value: "" }, "variety"), options());
  fill(controls().trait, options());
  controls().unmatched.parentNode.hidden = !other;
  fill(
    find("#guide > p"),
    count > 0 && "Each has lasted 2,000 updates in one piece. Open one to play it, and to copy it. ",
    creatures.length < count && `These are the ${whole(creatures.length)} most unlike of the ${whole(count)} in creatures.json. `,
    other &&
      `Of the ${whole(other.size)} patterns in ${other.name}, ${whole(other.confirmed)} pass the same test, and ${whole(other.matched)} of those ` +
        `(${percent(other.matched / (other.confirmed || 1))}) are of a kind that was found here. “New” marks a kind that it lacks.`,
  );
  find("#guide form").oninput = drawWall;
  find("#guide form").onsubmit = (event) => event.preventDefault();
  showMotion();
  drawWall();
}

function showMotion() {
  document.body.classList.toggle("paused", !isPlaying);
  for (const place of document.querySelectorAll(".player")) fill(place, playButton());
}
