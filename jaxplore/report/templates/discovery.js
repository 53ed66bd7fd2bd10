const MOST_ANCESTORS = 100;
const isStarred = (id) => id in run.stars;

function tile(id, source = run.rows.has(id) && hooks.picture(id)) {
  const words = run.stars[id] || run.fates[id]?.[0] || "";
  return el(
    "button",
    { class: "tile", "data-id": id, onclick: () => openDiscovery(id) },
    source ? el("img", { src: source, alt: "", loading: "lazy" }) : el("div", { class: "absent" }, "no picture"),
    el("span", {}, run.classes.length > 0 && dot(run.label[id]), `${isStarred(id) ? "★ " : ""}${id} ${words}`),
  );
}

function written(value) {
  if (!Array.isArray(value)) return String(value);
  return value.map(written).join(Array.isArray(value[0]) ? "\n" : ",  ");
}

function valuesAt(columns, row) {
  const values = Object.entries(columns).map(([name, column]) => [name, Array.isArray(column) ? column[row] : column]);
  const found = Object.fromEntries(values);
  if (run.classes.length && Array.isArray(found.rings) && typeof found.ring_count !== "string") {
    const used = (rings, count) => (Array.isArray(count) ? rings.map((each, k) => used(each, count[k])) : rings.slice(0, count));
    found.rings = used(found.rings, found.ring_count);
    delete found.ring_count;
  }
  return Object.entries(found).map(([name, value]) => [name, written(value)]);
}

function openDiscovery(id) {
  const dialog = find("#discovery");
  const row = run.rows.get(id);
  const [fate, speed, period] = run.fates[id] ?? [];
  const ancestors = [];
  for (let above = run.parent[id]; above >= 0; above = run.parent[above]) ancestors.push(above);
  const film = run.films?.find(([other]) => other === id)?.[1];
  const part = (title, ...rest) => el("div", { class: "wide" }, el("h3", {}, title), ...rest);

  const facts = table([
    run.classes.length > 0 && ["class", [dot(run.label[id]), run.classes[run.label[id]]]],
    fate && ["in a long run", [fate, speed > 0 && `, ${speed} cells an update`, period > 0 && `, period ${period}`]],
    ["found after", `${whole(run.step[id] * run.batch)} rollouts`],
    run.nodes.length > 1 && ["leaf", run.nodes[run.leaf[id]].name],
    isStarred(id) && ["★", run.stars[id] || "starred"],
    ...(row === undefined ? [] : valuesAt(run.measures, row)),
  ]);
  const sheet = el(
    "div",
    { class: "sheet" },
    el("div", { class: "wide row" }, el("h2", {}, `Discovery ${id}`), el("button", { onclick: () => dialog.close() }, "Close")),
    row === undefined
      ? el("div", { class: "absent" }, "Not in this page's sample: replay it to see it.")
      : el("img", { src: film ?? hooks.picture(id), alt: `Discovery ${id}` }),
    el("div", {}, facts, row !== undefined && [el("h3", {}, "Parameters"), table(valuesAt(run.params, row))]),
    hooks.inDiscovery(id),
    part(
      ancestors.length ? `Ancestors, from its parent back (${whole(ancestors.length)})` : "Ancestors",
      ancestors.length
        ? el("div", { class: "lineage" }, ancestors.slice(0, MOST_ANCESTORS).map((above) => tile(above)))
        : faint("None: it is not a mutant of an earlier discovery."),
    ),
    part("Replay it", el("code", {}, `jaxplore replay ${run.folder} ${id} --out ${id}.gif`)),
  );
  fill(dialog, sheet);
  dialog.onclick = ({ target }) => void (target === dialog && dialog.close());
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
