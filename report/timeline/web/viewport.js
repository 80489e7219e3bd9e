// The stretch of time that the scenes of one figure show. It counts from each scene's own focus,
// so that the scenes move together.
"use strict";

class Viewport {
  constructor(scenes, changed) {
    this.changed = changed;
    this.initialSpan = Math.max(...scenes.map((scene) => scene.focusEnd - scene.focusBegin));
    this.least = Math.min(...scenes.map((scene) => scene.begin - scene.focusBegin));
    this.most = Math.max(this.initialSpan, ...scenes.map((scene) => scene.end - scene.focusBegin));
    this.narrowest = Math.min(this.initialSpan, scenes[0].toScale ? 20 : 1000);
    this.offset = 0;
    this.span = this.initialSpan;
  }

  show(offset, span) {
    this.span = Math.min(Math.max(span, this.narrowest), this.most - this.least);
    this.offset = Math.min(Math.max(offset, this.least), this.most - this.span);
    this.changed();
  }

  reset() {
    this.show(0, this.initialSpan);
  }

  showAll() {
    this.show(this.least, this.most - this.least);
  }

  pan(fraction) {
    this.show(this.offset + fraction * this.span, this.span);
  }

  // What lies at `fraction` of the width stays in place.
  zoom(factor, fraction = 0.5) {
    const span = Math.min(Math.max(this.span / factor, this.narrowest), this.most - this.least);
    this.show(this.offset + fraction * (this.span - span), span);
  }

  reveal(begin, end) {
    const inside = begin >= this.offset && end <= this.offset + this.span;
    const covers = begin <= this.offset && end >= this.offset + this.span;
    if (inside || covers) this.changed();
    else this.show((begin + end - this.span) / 2, this.span);
  }
}
