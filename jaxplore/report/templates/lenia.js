// Lenia in the page. jaxplore/systems/lenia/kernels.py is the definition.

const CORES = {
  polynomial: (r) => (4 * r * (1 - r)) ** 4,
  exponential: (r) => Math.exp(4 - 1 / (r * (1 - r))),
  step: (r) => +(r >= 0.25 && r <= 0.75),
  staircase: (r) => (r < 0.25 ? 0.5 : +(r <= 0.75)),
  gaussian: (r) => Math.exp(-0.5 * ((r - 0.5) / 0.15) ** 2),
};
const fourth = (value) => value * value * value * value;
const GROWTHS = {
  polynomial: (gap, width) => 2 * fourth(Math.max(0, 1 - (gap * gap) / (9 * width * width))) - 1,
  gaussian: (gap, width) => 2 * Math.exp((-0.5 * gap * gap) / (width * width)) - 1,
  step: (gap, width) => (Math.abs(gap) <= width ? 1 : -1),
};
const MAGMA = [[0, 0, 4], [28, 16, 68], [79, 18, 123], [129, 37, 129], [181, 54, 122], [229, 80, 100], [251, 135, 97], [254, 194, 135], [252, 253, 191]];

// Chan's run-length code, as rows of values from 0 to 1.
function decodeCells(text) {
  const level = (prefix, letter) => (letter === "." ? 0 : (prefix ? 24 * (prefix.charCodeAt(0) - 111) : 0) + letter.charCodeAt(0) - 64);
  const rows = [[]];
  for (const [, count, prefix, letter] of text.matchAll(/(\d*)([p-y]?)([A-X.$])/g))
    for (let copy = 0; copy < (count || 1); copy++) letter === "$" ? rows.push([]) : rows.at(-1).push(level(prefix, letter) / 255);
  return rows;
}

// The Fourier transform of a square, in place. To undo it, swap `re` and `im`, and divide by side².
function transform(re, im, side) {
  for (const part of [0, 1]) {
    const [along, across] = part ? [1, side] : [side, 1];
    for (let place = 1, mirror = 0; place < side; place++) {
      for (let bit = side >> 1; !((mirror ^= bit) & bit); ) bit >>= 1;
      for (let line = 0; place < mirror && line < side; line++) {
        const a = place * along + line * across, b = mirror * along + line * across;
        const x = re[a], y = im[a];
        re[a] = re[b], im[a] = im[b], re[b] = x, im[b] = y;
      }
    }
    for (let half = 1; half < side; half *= 2)
      for (let k = 0; k < half; k++) {
        const cos = Math.cos((Math.PI * k) / half), sin = -Math.sin((Math.PI * k) / half);
        for (let place = k; place < side; place += 2 * half)
          for (let line = 0; line < side; line++) {
            const a = place * along + line * across, b = a + half * along;
            const x = re[b] * cos - im[b] * sin, y = re[b] * sin + im[b] * cos;
            re[b] = re[a] - x, im[b] = im[a] - y, re[a] += x, im[a] += y;
          }
      }
  }
}

class World {
  // A change to the growth of one of `kernels` takes effect at the next update.
  constructor(cells, rule, kernels) {
    const [height, width] = [cells[0].length, cells[0][0].length];
    const side = 2 ** Math.ceil(Math.log2(Math.max(height, width) + 3 * rule.radius * Math.max(1, ...kernels.map(({ reach }) => reach))));
    Object.assign(this, { rule, kernels, side, updates: 0, centre: [height / 2, width / 2] });
    this.planes = cells.map((rows) => {
      const plane = this.blank();
      rows.forEach((row, y) => plane.set(row, y * side));
      return plane;
    });
    this.spectra = kernels.map((kernel) => this.spectrum(kernel));
  }

  blank() {
    return new Float64Array(this.side ** 2);
  }

  spectrum({ rings, reach, core }) {
    const { side } = this;
    const offset = (place) => Math.min(place, side - place);
    const weights = this.blank().map((_, at) => {
      const ring = (rings.length * Math.hypot(offset(at % side), offset(Math.floor(at / side)))) / (this.rule.radius * reach);
      return ring < rings.length ? rings[Math.floor(ring)] * CORES[core](ring % 1) : 0;
    });
    transform(weights, this.blank(), side);
    return weights[0] > 0 && weights.map((value) => value / weights[0] / side ** 2);
  }

  update() {
    const { rule, side, planes } = this;
    const transformed = planes.map((plane) => [plane.slice(), this.blank()]);
    for (const pair of transformed) transform(...pair, side);
    const growth = GROWTHS[rule.growth];
    const live = this.kernels.filter((_, index) => this.spectra[index]);
    for (const kernel of live) {
      const { source, target, weight, growth_centre, growth_width } = kernel;
      const spectrum = this.spectra[this.kernels.indexOf(kernel)];
      const [re, im] = transformed[source].map((part) => part.map((value, at) => value * spectrum[at]));
      transform(im, re, side);
      const total = live.reduce((sum, other) => sum + other.weight * (other.target === target), 0);
      const [plane, step] = [planes[target], weight / ((rule.averaged && total) || 1) / rule.time_scale];
      for (let at = 0; at < plane.length; at++) plane[at] += step * growth(re[at] - growth_centre, growth_width);
    }
    for (const plane of planes) for (let at = 0; at < plane.length; at++) plane[at] = Math.min(Math.max(plane[at], 0), 1);
    this.updates++;
  }

  // Move `centre` towards the centre of mass, the short way round.
  follow() {
    const { side, centre } = this;
    const near = (place, axis) => ((((place - centre[axis]) % side) + 1.5 * side) % side) - side / 2;
    let [mass, down, across] = [0, 0, 0];
    for (const plane of this.planes)
      plane.forEach((value, at) => {
        if (value) (mass += value), (down += value * near(Math.floor(at / side), 0)), (across += value * near(at % side, 1));
      });
    this.mass = mass;
    if (mass >= 1) this.centre = [centre[0] + down / mass, centre[1] + across / mass];
  }

  // So many cells about its centre, over dots that lie R apart on the plane.
  draw(canvas, field) {
    this.follow();
    const { side, planes, centre, rule } = this;
    const [count, zoom] = [Math.ceil(field) + 2, canvas.width / field];
    const [top, left] = centre.map((place) => place - field / 2);
    const hues = planes.map((_, channel) => [0, 2, 1].map((turn) => 255 * Math.max(0, 1 - Math.abs((((3 * channel) / planes.length + turn + 1.5) % 3) - 1.5))));
    const image = new ImageData(count, count);
    for (let pixel = 0; pixel < count ** 2; pixel++) {
      const at = ((Math.floor(top) + Math.floor(pixel / count)) & (side - 1)) * side + ((Math.floor(left) + (pixel % count)) & (side - 1));
      const level = Math.min(planes[0][at] * 8, 7.999);
      const [low, high] = MAGMA.slice(level, level + 2);
      for (const part of [0, 1, 2])
        image.data[4 * pixel + part] =
          planes.length > 1 ? planes.reduce((sum, plane, channel) => sum + plane[at] * hues[channel][part], 0) : low[part] + (level % 1) * (high[part] - low[part]);
      image.data[4 * pixel + 3] = 255;
    }
    const [small, pen] = [new OffscreenCanvas(count, count), canvas.getContext("2d")];
    small.getContext("2d").putImageData(image, 0, 0);
    pen.drawImage(small, (Math.floor(left) - left) * zoom, (Math.floor(top) - top) * zoom, count * zoom, count * zoom);
    pen.fillStyle = "#fff4";
    const dots = (from) => Array.from({ length: field / rule.radius + 1 }, (_, index) => ((Math.ceil(from / rule.radius) + index) * rule.radius - from) * zoom);
    for (const y of dots(top)) for (const x of dots(left)) pen.fillRect(x - 1, y - 1, 3, 3);
  }
}
