// The symbols of svg_shapes.cpp and shapes.css, for a canvas. Colours come from palette.css.
"use strict";

const BAR_STYLES = {
  kernel: { fill: "kernel", edge: "kernel-edge", radius: 3 },
  communication: { fill: "communication", edge: "communication-edge", radius: 11 },
  copy: { fill: "copy", edge: "copy-edge" },
  wait: { hatch: ["lane", "rule"], edge: "copy-edge" },
  call: { fill: "paper", edge: "copy-edge" },
  read: { fill: "paper", edge: "write-edge" },
  write: { fill: "write", edge: "write-edge" },
  "never ends": { hatch: ["bad-wash", "bad-stripe"], edge: "bad" },
  "never starts": { fill: "paper", edge: "copy-edge", dash: [4, 3] },
};

const ARROW_STYLES = {
  wait: { colour: "ink", width: 1.3 },
  rule: { colour: "faint", width: 1.3, dash: [2, 3] },
  blamed: { colour: "bad", width: 2.4 },
  missing: { colour: "good", width: 2.4, dash: [5, 3] },
  needs: { colour: "bad", width: 2.4 },
  behind: { colour: "bad", width: 1.3, dash: [2, 3] },
  differs: { colour: "bad", width: 2.4 },
};

class Painter {
  constructor(context) {
    this.context = context;
    this.computed = getComputedStyle(document.documentElement);
    this.values = new Map();
  }

  memoize(key, make) {
    if (!this.values.has(key)) this.values.set(key, make());
    return this.values.get(key);
  }

  value(name) {
    return this.memoize(name, () => this.computed.getPropertyValue(`--${name}`));
  }

  hatch([background, stripe]) {
    return this.memoize(`${background} ${stripe}`, () => {
      const tile = Object.assign(document.createElement("canvas"), { width: 7, height: 7 });
      const tileContext = tile.getContext("2d");
      tileContext.fillStyle = this.value(background);
      tileContext.fillRect(0, 0, 7, 7);
      tileContext.fillStyle = this.value(stripe);
      tileContext.fillRect(0, 0, 2, 7);
      const pattern = this.context.createPattern(tile, "repeat");
      pattern.setTransform(new DOMMatrix().rotate(45));
      return pattern;
    });
  }

  rect({ x, y, width, height }, colour) {
    this.context.fillStyle = this.value(colour);
    this.context.fillRect(x, y, width, height);
  }

  stroke(colour, width, dash = []) {
    this.context.strokeStyle = this.value(colour);
    this.context.lineWidth = width;
    this.context.setLineDash(dash);
    this.context.stroke();
  }

  font({ size = 11.5, family = "mono", bold = false }) {
    this.context.font = `${bold ? "700 " : ""}${size}px ${this.value(family)}`;
  }

  widthOf(text, style) {
    this.font(style);
    return this.context.measureText(text).width;
  }

  text(text, x, y, style = {}) {
    const { colour = "ink", align = "left", maxWidth = Infinity, halo = false } = style;
    const context = this.context;
    const width = this.widthOf(text, style);
    if (width > maxWidth) {
      const letters = [...text];
      const kept = Math.floor((letters.length * maxWidth) / width) - 1;
      if (kept < 2) return;
      // The number at the end is often all that tells a name from the next.
      const digits = text.match(/\d{0,12}$/)[0];
      const number = digits.length < kept ? digits : "";
      text = `${letters.slice(0, kept - number.length).join("")}…${number}`;
    }
    context.textAlign = align;
    if (halo) {
      Object.assign(context, { strokeStyle: this.value("paper"), lineWidth: 4, lineJoin: "round" });
      context.setLineDash([]);
      context.strokeText(text, x, y);
    }
    context.fillStyle = this.value(colour);
    context.fillText(text, x, y);
  }

  bar({ kind, completion = "ends", marked = false }, { x, y, width, height }) {
    const style = BAR_STYLES[completion === "ends" ? kind : completion];
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, Math.min(BAR_STYLES[kind].radius ?? 0, width / 2));
    this.context.fillStyle = style.hatch ? this.hatch(style.hatch) : this.value(style.fill);
    this.context.fill();
    this.stroke(marked ? "bad" : style.edge, marked ? 2.5 : 1, style.dash);
  }

  badge(letter, x, y) {
    this.context.beginPath();
    this.context.arc(x, y, 8.5, 0, 2 * Math.PI);
    this.context.fillStyle = this.value("bad");
    this.context.fill();
    this.stroke("paper", 1.5);
    const style = { size: 11, family: "sans", bold: true, colour: "paper", align: "center" };
    this.text(letter, x, y + 4, style);
  }

  head(tip, towardsX, towardsY, colour) {
    const length = Math.hypot(towardsX, towardsY) || 1;
    const [dx, dy] = [towardsX / length, towardsY / length];
    this.context.beginPath();
    this.context.moveTo(tip.x, tip.y);
    this.context.lineTo(tip.x - 8 * dx - 4 * dy, tip.y - 8 * dy + 4 * dx);
    this.context.lineTo(tip.x - 8 * dx + 4 * dy, tip.y - 8 * dy - 4 * dx);
    this.context.fillStyle = this.value(colour);
    this.context.fill();
  }

  arrow(arrow, [from, to], selected) {
    const { colour, width, dash } = ARROW_STYLES[arrow.kind];
    const [dx, dy] = [to.x - from.x, to.y - from.y];
    const slack = arrow.kind === "wait" && arrow.to.time > arrow.from.time;
    this.context.globalAlpha = slack && !selected ? 0.45 : 1;
    this.context.beginPath();
    this.context.moveTo(from.x, from.y);
    if (goesSideways(arrow)) {
      const bend = Math.sign(dx) * Math.min(Math.abs(dx) / 2, 40);
      const tail = to.x - 6 * Math.sign(dx);
      this.context.bezierCurveTo(from.x + bend, from.y, to.x - bend, to.y, tail, to.y);
    } else {
      this.context.lineTo(to.x, to.y);
    }
    this.stroke(colour, selected ? width + 2 : width, dash);
    this.head(to, dx, goesSideways(arrow) ? 0 : dy, colour);
    if (arrow.kind === "differs") this.head(from, -dx, -dy, colour);
    this.context.globalAlpha = 1;
  }
}
