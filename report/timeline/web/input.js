// Pointer and keyboard on one canvas.
"use strict";

const ZOOM_STEP = 1.6;
const LEAST_DRAG = 4;

function listenToPointer(figure, plot) {
  const { canvas, viewport } = plot;
  const pointers = new Map(); // the latest x of each that is down
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    if (pointers.size === 0) travelled = 0;
    pointers.set(event.pointerId, event.offsetX);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (last === undefined) {
      const item = plot.itemAt(event.offsetX, event.offsetY);
      canvas.classList.toggle("pointing", item !== undefined);
      canvas.title = item?.name ?? "";
      return;
    }
    pointers.set(event.pointerId, event.offsetX);
    travelled += Math.abs(event.offsetX - last);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) {
      viewport.pan(plot.fraction(last) - plot.fraction(event.offsetX));
    } else {
      const apart = (x) => Math.max(Math.abs(x - other), 10);
      viewport.zoom(apart(event.offsetX) / apart(last), plot.fraction(other));
    }
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelled < LEAST_DRAG) {
      figure.select(plot, plot.itemAt(event.offsetX, event.offsetY));
    }
  });
  canvas.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  // A plain turn of the wheel still scrolls the page.
  const turn = (event) => {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(-Math.min(Math.max(event.deltaY * pixels, -50), 50) / 100);
      viewport.zoom(factor, Math.max(plot.fraction(event.offsetX), 0));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      viewport.pan(((event.deltaX || event.deltaY) * pixels) / (plot.right - plot.left));
    } else {
      return;
    }
    event.preventDefault();
  };
  canvas.addEventListener("wheel", turn, { passive: false });
}

function neighbourOf(plot, bar, across, down) {
  const rows = plot.scene.rows.filter((row) => row.bars.length > 0);
  if (!bar) return rows.length > 0 ? plot.nearestBar(rows[0], plot.begin + 1) : undefined;
  if (across !== 0) return bar.row.bars[bar.index + across] ?? bar;
  const row = rows[rows.indexOf(bar.row) + down];
  return row ? plot.nearestBar(row, (bar.begin + bar.end) / 2) : bar;
}

function nextMarked(plot, bar) {
  const marks = plot.scene.marked.filter((some) => !some.row.memory);
  return marks[(marks.indexOf(bar) + 1) % marks.length] ?? bar;
}

function listenToKeys(figure, plot) {
  const { viewport } = plot;
  plot.canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const bar = figure.selectedIn(plot)?.row ? figure.selectedIn(plot) : undefined;
    const go = (next) => figure.goTo(plot, next);
    const sideways = (way) =>
      event.shiftKey ? viewport.pan(way / 4) : go(neighbourOf(plot, bar, way, 0));
    const pivot = bar ? plot.fraction(plot.x((bar.begin + bar.end) / 2)) : 0.5;
    const zoom = (factor) => viewport.zoom(factor, pivot >= 0 && pivot <= 1 ? pivot : 0.5);
    const actions = {
      arrowleft: () => sideways(-1),
      arrowright: () => sideways(1),
      arrowup: () => go(neighbourOf(plot, bar, 0, -1)),
      arrowdown: () => go(neighbourOf(plot, bar, 0, 1)),
      home: () => go((bar ?? neighbourOf(plot))?.row.bars[0]),
      end: () => go((bar ?? neighbourOf(plot))?.row.bars.at(-1)),
      m: () => go(nextMarked(plot, bar)),
      "+": () => zoom(ZOOM_STEP),
      "=": () => zoom(ZOOM_STEP),
      "-": () => zoom(1 / ZOOM_STEP),
      f: () => viewport.showAll(),
      0: () => viewport.reset(),
      escape: () => figure.select(plot, undefined),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  });
}
