// Where the parts of one scene lie on its canvas, and what lies at a point.
"use strict";

const MOST_FULL_HEIGHT_ROWS = 16;
const THINNEST_BAR = 2.5;

const goesSideways = (arrow) => arrow.kind === "needs" || arrow.kind === "behind";

class Plot {
  constructor(scene, viewport, canvas) {
    this.scene = scene;
    this.viewport = viewport;
    this.canvas = canvas;
    this.compact = scene.rows.length > MOST_FULL_HEIGHT_ROWS;
    this.shownArrows = [];
    let y = this.compact && scene.toScale ? 16 : 2;
    for (const row of scene.rows) {
      row.startsGroup = row.index === 0 || row.group !== scene.rows[row.index - 1].group;
      if (row.startsGroup) y += row.index === 0 || this.compact ? 22 : 30;
      else y += row.memory ? 3 : this.compact ? 12 : 24;
      row.y = y;
      row.height = row.memory || this.compact ? 20 : 34;
      y += row.height;
    }
    this.bottom = y;
    this.height = y + (scene.toScale ? 26 : 10) + (scene.bands.length > 0 ? 20 : 0);
    const longest = Math.max(4, ...scene.rows.map((row) => row.name.length + (row.memory ? 3 : 0)));
    this.gutter = 12 + 7 * Math.min(longest, 22);
  }

  measure() {
    this.width = this.canvas.clientWidth;
    this.left = Math.min(this.gutter, this.width / 3);
    this.right = this.width - 3;
  }

  get begin() {
    return this.scene.focusBegin + this.viewport.offset;
  }

  get end() {
    return this.begin + this.viewport.span;
  }

  x(time) {
    return this.left + ((time - this.begin) / this.viewport.span) * (this.right - this.left);
  }

  fraction(x) {
    return (x - this.left) / (this.right - this.left);
  }

  time(x) {
    return this.begin + this.fraction(x) * this.viewport.span;
  }

  // Cut a little outside the plot, so that a name stays in view and an open end looks open.
  box(bar) {
    const x = Math.max(this.x(bar.begin), this.left - 12);
    const right = Math.min(this.x(bar.end), this.right + 12);
    return { x, y: bar.row.y, width: Math.max(right - x, THINNEST_BAR), height: bar.row.height };
  }

  ends(arrow) {
    const point = (own, other) => {
      const fraction = goesSideways(arrow) ? 0.5 : other.row.index > own.row.index ? 1 : 0;
      return { x: this.x(own.time), y: own.row.y + fraction * own.row.height };
    };
    return [point(arrow.from, arrow.to), point(arrow.to, arrow.from)];
  }

  nearestBar(row, time) {
    const after = firstWhere(row.bars, (bar) => bar.end >= time);
    const [before, next] = [row.bars[after - 1], row.bars[after]];
    if (!before || !next) return before ?? next;
    return time - before.end < next.begin - time ? before : next;
  }

  itemAt(x, y) {
    if (x < this.left) return undefined;
    const row = this.scene.rows.find((some) => y >= some.y && y <= some.y + some.height);
    const bar = row && this.nearestBar(row, this.time(x));
    if (bar && x >= this.x(bar.begin) - 3 && x <= this.x(bar.end) + 3) return bar;
    return this.shownArrows.find((arrow) => {
      const [from, to] = this.ends(arrow);
      const [dx, dy] = [to.x - from.x, to.y - from.y];
      const along = ((x - from.x) * dx + (y - from.y) * dy) / (dx * dx + dy * dy || 1);
      const fraction = Math.min(Math.max(along, 0), 1);
      return Math.hypot(from.x + fraction * dx - x, from.y + fraction * dy - y) <= 6;
    });
  }
}
