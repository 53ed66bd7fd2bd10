const isLeaf = (name) => !run.nodes.some((node) => node.name === `${name}0`);
const members = (name) => run.ids.filter((id) => run.nodes[run.leaf[id]].name.startsWith(name));
const classCounts = (ids) => run.classes.map((_, label) => ids.filter((id) => run.label[id] === label).length);

function drawTree() {
  find("#tree").hidden = !("max_splits" in run.settings);
  if (find("#tree").hidden) return;
  const leaves = run.nodes.map((node) => node.name).filter(isLeaf).sort();
  const roomForCaption = 60 + 8 * Math.max(...leaves.map((name) => name.length));
  const pitch = Math.max(100, roomForCaption, Math.min(140, find("#tree").clientWidth / leaves.length));
  const side = pitch - 10;
  const [tall, level] = [side + 28, side + 56];
  const x = (name) => (isLeaf(name) ? (leaves.indexOf(name) + 0.5) * pitch : (x(`${name}0`) + x(`${name}1`)) / 2);
  const y = (name) => (name.length - 1) * level;
  const [width, height] = [leaves.length * pitch, Math.max(...leaves.map(y)) + tall + hooks.roomBelowLeaves()];

  const link = ({ name }) => {
    const parent = name.slice(0, -1);
    return parent && el("path", { d: `M${x(parent)} ${y(parent) + tall - 8}V${y(name) - 13}H${x(name)}V${y(name)}` });
  };
  const box = ({ name, samples }) => {
    const ids = members(name);
    const button = el(
      "button",
      { class: "node", "data-node": name, "aria-label": `Node ${name}`, "aria-pressed": name === chosen.node },
      el("span", { class: "mosaic" }, samples.map((id) => el("img", { src: hooks.picture(id), alt: "" }))),
      el("span", { class: "caption" }, el("b", {}, name), el("span", { class: "faint" }, whole(ids.length))),
      bar(classCounts(ids)),
    );
    button.onclick = () => {
      go({ node: name });
      find("#node").scrollIntoView({ behavior: isCalm() ? "auto" : "smooth" });
    };
    const style = `left:${x(name) - side / 2}px;top:${y(name)}px;width:${side}px`;
    return el("div", { class: "place", style }, button, isLeaf(name) && hooks.belowLeaf(name));
  };

  const diagram = find("#tree .diagram");
  const isFirst = !diagram.childElementCount;
  diagram.style = `width:${width}px;height:${height}px`;
  fill(diagram, el("svg", { viewBox: `0 0 ${width} ${height}` }, run.nodes.map(link)), run.nodes.map(box));
  if (isFirst) diagram.parentElement.scrollLeft = x("0") - diagram.parentElement.clientWidth / 2;
  fill(find("#tree > p"), "Each node is a goal space. Click one for what passed through it. ", hooks.treeHint());
  hooks.afterTree();
}
