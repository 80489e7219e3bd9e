// Makes each figure interactive. On a long page, only those near the screen hold pixels.
"use strict";

const MOST_ALWAYS_PAINTED = 16;

class FigureView {
  constructor(page, article) {
    const canvases = [...article.querySelectorAll("canvas")];
    const scenes = canvases.map((canvas) => readScene(page, Number(canvas.dataset.scene)));
    this.viewport = new Viewport(scenes, () => this.repaintSoon());
    this.plots = scenes.map((scene, index) => new Plot(scene, this.viewport, canvases[index]));
    this.panel = article.querySelector(".details");
    this.near = false;
    this.pending = false;
    for (const plot of this.plots) {
      plot.canvas.style.height = `${plot.height}px`;
      listenToPointer(this, plot);
      listenToKeys(this, plot);
    }
    for (const button of article.querySelectorAll("button")) {
      button.addEventListener("click", () => this.press(button.dataset));
    }
    this.select(this.plots[0], undefined);

    const watch = (entries) => {
      this.near = entries.at(-1).isIntersecting || page.scenes.length <= MOST_ALWAYS_PAINTED;
      this.repaint();
    };
    new IntersectionObserver(watch, { rootMargin: "100%" }).observe(article);
    new ResizeObserver(() => this.repaintSoon()).observe(article);
  }

  press({ action, letter }) {
    if (action === "in") this.viewport.zoom(ZOOM_STEP);
    if (action === "out") this.viewport.zoom(1 / ZOOM_STEP);
    if (action === "all") this.viewport.showAll();
    if (action === "reset") this.viewport.reset();
    for (const plot of letter ? this.plots : []) {
      const bar = plot.scene.marked.find((some) => some.letter === letter);
      if (bar) return this.goTo(plot, bar);
    }
  }

  selectedIn(plot) {
    return this.selection.plot === plot ? this.selection.item : undefined;
  }

  select(plot, item) {
    this.selection = { plot, item };
    showDetails(this.panel, plot.scene, item);
    this.repaintSoon();
  }

  goTo(plot, bar) {
    if (!bar) return;
    this.select(plot, bar);
    this.viewport.reveal(bar.begin - plot.scene.focusBegin, bar.end - plot.scene.focusBegin);
    const top = plot.canvas.getBoundingClientRect().top + bar.row.y;
    const free = Math.min(innerHeight, this.panel.parentElement.getBoundingClientRect().top);
    if (top < 0 || top + bar.row.height > free) scrollBy(0, top - innerHeight / 3);
  }

  repaintSoon() {
    if (this.pending) return;
    this.pending = true;
    requestAnimationFrame(() => {
      this.pending = false;
      this.repaint();
    });
  }

  repaint(even = this.near) {
    for (const plot of this.plots) {
      if (even && plot.canvas.clientWidth > 0) paintScene(plot, this.selectedIn(plot));
      else plot.canvas.width = 0;
    }
  }
}

const figures = (() => {
  const page = JSON.parse(document.getElementById("data").textContent);
  const articles = [...document.querySelectorAll("article")];
  const drawn = articles.filter((article) => article.querySelector("canvas"));
  return drawn.map((article) => new FigureView(page, article));
})();

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const figure of figures) figure.repaintSoon();
});
addEventListener("beforeprint", () => {
  for (const figure of figures) figure.repaint(true);
});
