// Paints one scene. The cost of its bars follows the canvas's width, and not their number.
"use strict";

const MOST_PIXELS = 16e6; // the largest canvas that every browser gives
const PIXELS_FOR_AN_ARROW = 4;
const CALLOUT = { size: 13, family: "sans", bold: true, halo: true };
const SMALL = { family: "sans", colour: "faint" };

function paintLanes(plot, painter) {
  for (const row of plot.scene.rows) {
    if (row.startsGroup) painter.text(row.group, 0, row.y - 8, { ...SMALL, bold: true, maxWidth: plot.width });
    painter.rect({ x: plot.left, y: row.y, width: plot.right - plot.left, height: row.height }, "lane");
    const style = { colour: row.memory ? "faint" : "ink", maxWidth: plot.left - 8 };
    painter.text((row.memory ? "on " : "") + row.name, 0, row.y + row.height / 2 + 4, style);
  }
}

function paintAxis(plot, painter) {
  const rough = (plot.viewport.span * 110) / (plot.right - plot.left);
  const power = 10 ** Math.floor(Math.log10(Math.max(rough, 1)));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor >= rough);
  for (let tick = Math.ceil(plot.begin / step); tick * step <= plot.end; ++tick) {
    if (tick < 0) continue;
    const x = plot.x(tick * step);
    painter.rect({ x: x - 0.5, y: 22, width: 1, height: plot.bottom - 18 }, "rule");
    const label = formatTime(tick * step, 12);
    const middle = Math.min(x, plot.width - painter.widthOf(label, SMALL) / 2);
    for (const y of plot.compact ? [12, plot.bottom + 17] : [plot.bottom + 17]) {
      painter.text(label, middle, y, { ...SMALL, align: "center" });
    }
  }
}

const bandBottom = (plot) => plot.bottom + (plot.scene.toScale ? 24 : 6);

function paintBand(plot, painter, band) {
  const top = plot.scene.rows[band.firstRow].y - 5;
  const [left, right] = [band.begin, band.end].map((time) =>
    Math.min(Math.max(plot.x(time), -10), plot.width + 10),
  );
  painter.rect({ x: left, y: top, width: right - left, height: bandBottom(plot) - top }, "bad-wash");
  painter.context.beginPath();
  for (const x of [left, right]) {
    painter.context.moveTo(x, top);
    painter.context.lineTo(x, bandBottom(plot));
  }
  painter.stroke("bad", 1, [4, 3]);
}

function paintBandLabel(plot, painter, band) {
  const half = Math.min(painter.widthOf(band.label, CALLOUT), plot.width) / 2;
  const middle = plot.x((Math.max(band.begin, plot.begin) + Math.min(band.end, plot.end)) / 2);
  const x = Math.max(half, Math.min(middle, plot.width - half));
  const style = { ...CALLOUT, colour: "bad", align: "center", maxWidth: plot.width };
  painter.text(band.label, x, bandBottom(plot) + 14, style);
}

function paintBar(plot, painter, bar) {
  const box = plot.box(bar);
  const idle = Math.min(plot.x(bar.start) - box.x, box.width - 1);
  if (bar.start > bar.begin && idle >= 1 && !bar.row.memory) {
    painter.bar({ kind: "wait" }, { ...box, width: idle });
    Object.assign(box, { x: box.x + idle, width: box.width - idle });
  }
  painter.bar(bar, box);
  const [left, right] = [Math.max(box.x, plot.left), Math.min(box.x + box.width, plot.right)];
  if (right - left < 24) return;
  const [x, y] = [(left + right) / 2, box.y + box.height / 2];
  const style = { align: "center", maxWidth: right - left - 4 };
  const twoLines = box.height > 30 && bar.subtitle !== "" && 6.4 * Math.min(bar.subtitle.length, 8) <= style.maxWidth;
  painter.text(bar.name, x, y + (twoLines ? -2 : 4), { ...style, bold: bar.marked });
  if (twoLines) painter.text(bar.subtitle, x, y + 11, { ...style, size: 10.5 });
}

// Bars too thin to tell apart become one strip, and all others in the same pixel are skipped.
function paintRow(plot, painter, row) {
  let at = firstWhere(row.bars, (bar) => bar.end >= plot.begin);
  while (at < row.bars.length && row.bars[at].begin <= plot.end) {
    const bar = row.bars[at];
    const [left, right] = [plot.x(bar.begin), plot.x(bar.end)];
    if (right - left >= THINNEST_BAR) {
      paintBar(plot, painter, bar);
      ++at;
      continue;
    }
    const [from, to] = [Math.floor(left), Math.floor(right) + 1];
    const edge = BAR_STYLES[bar.kind].edge;
    painter.rect({ x: from, y: row.y, width: to - from, height: row.height }, edge);
    const past = plot.time(to);
    at = firstWhere(row.bars, (next) => next.end >= past, at + 1);
  }
}

// Gives how many are left out, because they would only blacken the picture.
function chooseArrows(plot) {
  const { begin, end } = plot;
  const seen = plot.scene.arrows.filter(
    ({ from, to }) => Math.max(from.time, to.time) >= begin && Math.min(from.time, to.time) <= end,
  );
  const most = ((plot.right - plot.left) / PIXELS_FOR_AN_ARROW) * Math.ceil(plot.scene.rows.length / 6);
  plot.shownArrows =
    seen.length <= most ? seen : seen.filter((arrow) => arrow.labelled || goesSideways(arrow));
  return seen.length - plot.shownArrows.length;
}

function paintArrowLabel(plot, painter, arrow) {
  const [from, to] = plot.ends(arrow);
  const x = (from.x + to.x) / 2;
  if (x < plot.left || x > plot.right) return;
  const y = goesSideways(arrow) ? (from.y + to.y) / 2 : to.y + (from.y > to.y ? 13 : -12);
  const gap = !goesSideways(arrow) && from.y < to.y ? 34 : 10; // past a letter
  const fits = x + gap + painter.widthOf(arrow.name, CALLOUT) < plot.right;
  const style = { ...CALLOUT, colour: ARROW_STYLES[arrow.kind].colour, align: fits ? "left" : "right" };
  painter.text(arrow.name, x + (fits ? gap : -10), y + 4, style);
}

function paintSelection(plot, painter, bar) {
  const { x, y, width, height } = plot.box(bar);
  painter.context.beginPath();
  painter.context.roundRect(x - 3.5, y - 3.5, width + 7, height + 7, 5);
  painter.stroke("ink", 2);
}

function prepareCanvas(plot) {
  plot.measure();
  const scale = Math.min(devicePixelRatio, Math.sqrt(MOST_PIXELS / (plot.width * plot.height)));
  plot.canvas.width = Math.round(plot.width * scale);
  plot.canvas.height = Math.round(plot.height * scale);
  const context = plot.canvas.getContext("2d");
  context.scale(scale, scale);
  return new Painter(context);
}

function paintScene(plot, selected) {
  const painter = prepareCanvas(plot);
  const { scene } = plot;
  const inView = (item) => item.end >= plot.begin && item.begin <= plot.end;
  const bands = scene.bands.filter(inView);
  const marked = scene.marked.filter(inView);
  const hidden = chooseArrows(plot);
  paintLanes(plot, painter);
  if (scene.toScale) paintAxis(plot, painter);

  painter.context.save();
  painter.context.beginPath();
  painter.context.rect(plot.left - 5, 0, plot.width, plot.height);
  painter.context.clip();
  for (const band of bands) paintBand(plot, painter, band);
  for (const row of scene.rows) paintRow(plot, painter, row);
  for (const bar of marked) paintBar(plot, painter, bar);
  for (const arrow of plot.shownArrows) painter.arrow(arrow, plot.ends(arrow), arrow === selected);
  if (selected?.row && inView(selected)) paintSelection(plot, painter, selected);
  painter.context.restore();

  for (const arrow of plot.shownArrows) if (arrow.labelled) paintArrowLabel(plot, painter, arrow);
  for (const band of bands) paintBandLabel(plot, painter, band);
  for (const bar of marked.filter((some) => some.letter && !some.row.memory)) {
    const { x, width } = plot.box(bar);
    painter.badge(bar.letter, x + Math.min(20, width / 2), bar.row.y - 4);
  }
  if (hidden > 0) {
    const note = `zoom in to see ${hidden.toLocaleString("en")} more arrows`;
    painter.text(note, plot.right, scene.rows[0].y - 8, { ...SMALL, align: "right" });
  }
}
