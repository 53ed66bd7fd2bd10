function ticks(high, low = 0) {
  const fifth = (high - low || Math.abs(high) || 1) / 5;
  const power = 10 ** Math.floor(Math.log10(fifth));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= fifth);
  const first = Math.floor(low / step + 1e-9);
  const length = Math.max(Math.ceil(high / step - 1e-9) - first + 1, 2);
  return Array.from({ length }, (_, index) => +((first + index) * step).toPrecision(6));
}

// Pairs of rollouts and a value, with both axes from 0 unless `isFree`.
function curve(points, format, [width, height] = [360, 210], isFree = false) {
  const across = ticks(points.at(-1)[0]);
  const values = [...points.map((point) => point[1]), ...(isFree ? [] : [0])];
  const up = ticks(Math.max(...values), Math.min(...values));
  const x = (value) => 48 + ((width - 72) * value) / across.at(-1);
  const y = (value) => height - 36 - ((height - 46) * (value - up[0])) / (up.at(-1) - up[0]);
  const label = (text, left, top, anchor) => el("text", { x: left, y: top, "text-anchor": anchor }, text);
  return el(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img" },
    up.map((value) => [
      el("line", { x1: x(0), x2: x(across.at(-1)), y1: y(value), y2: y(value) }),
      label(format(value), x(0) - 6, y(value) + 4, "end"),
    ]),
    across.map((value) => label(whole(value), x(value), y(up[0]) + 16, "middle")),
    label("rollouts", x(across.at(-1) / 2), height - 3, "middle"),
    el("path", { d: `M${points.map(([a, b]) => `${x(a)} ${y(b)}`).join("L")}` }),
    points.length < 40 && points.map(([a, b]) => el("circle", { cx: x(a), cy: y(b), r: 3 })),
  );
}

// Dots for discoveries, where `view` is the left, right, bottom and top. A click opens the nearest.
// With the number of `cells` across and up, each is a cell in place of a dot.
function scatter(ids, points, paint, view, backdrop, cells) {
  const side = 900;
  const canvas = el("canvas", { width: side, height: side, role: "img" });
  const [left, right, bottom, top] = view ?? frame(points);
  const places = points.map(([x, y]) => [(side * (x - left)) / (right - left), (side * (top - y)) / (top - bottom)]);
  const radius = Math.max(2.5, Math.min(9, (backdrop ? 260 : 220) / Math.sqrt(ids.length)));
  const pen = canvas.getContext("2d");
  const draw = () =>
    ids.forEach((id, index) => {
      pen.globalAlpha = matches(id) ? (cells ? 1 : 0.85) : 0.08;
      pen.fillStyle = paint(id);
      pen.beginPath();
      const [x, y] = places[index];
      if (cells) pen.rect(x - side / cells[0] / 2, y - side / cells[1] / 2, side / cells[0], side / cells[1]);
      else pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.fill();
    });
  if (backdrop) el("img", { src: backdrop, onload: ({ target }) => (pen.drawImage(target, 0, 0, side, side), draw()) });
  else draw();
  canvas.onclick = ({ offsetX, offsetY }) => {
    const scale = side / canvas.clientWidth;
    const gap = (index) =>
      matches(ids[index]) ? Math.hypot(places[index][0] - scale * offsetX, places[index][1] - scale * offsetY) : Infinity;
    const nearest = ids.reduce((best, _, index) => (gap(index) < gap(best) ? index : best), 0);
    const isHit = cells
      ? [offsetX, offsetY].every((at, axis) => Math.abs(places[nearest][axis] - scale * at) <= side / cells[axis] / 2)
      : gap(nearest) < 40;
    if (isHit && gap(nearest) < Infinity) openDiscovery(ids[nearest]);
  };
  return canvas;
}

function frame(points) {
  return [0, 1].flatMap((axis) => {
    const values = points.map((point) => point[axis]);
    const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
    const margin = 0.04 * (high - low) || 1;
    return [low - margin, high + margin];
  });
}

const byTime = (id) => `hsl(${190 + (140 * run.step[id]) / (run.step[run.ids.at(-1)] || 1)} 90% 58%)`;

function byClass() {
  const style = getComputedStyle(document.documentElement);
  const colours = run.classes.map((_, index) => style.getPropertyValue(`--c${index}`));
  return colours.length ? (id) => colours[run.label[id]] : byTime;
}
