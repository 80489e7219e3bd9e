// The stretch of time that the scenes of one figure show. It counts from each scene's own focus,
// so that the scenes move together.
"use strict";

class Viewport {
  constructor(scenes, changed) {
    this.changed = changed;
    this.home = Math.max(...scenes.map((scene) => scene.focusEnd - scene.focusBegin));
    this.least = Math.min(...scenes.map((scene) => scene.begin - scene.focusBegin));
    this.most = Math.max(this.home, ...scenes.map((scene) => scene.end - scene.focusBegin));
    this.narrowest = Math.min(this.home, scenes[0].toScale ? 20 : 1000);
    this.offset = 0;
    this.span = this.home;
  }

  show(offset, span) {
    this.span = Math.min(Math.max(span, this.narrowest), this.most - this.least);
    this.offset = Math.min(Math.max(offset, this.least), this.most - this.span);
    this.changed();
  }

  reset() {
    this.show(0, this.home);
  }

  showAll() {
    this.show(this.least, this.most - this.least);
  }

  pan(share) {
    this.show(this.offset + share * this.span, this.span);
  }

  // What lies at `share` of the width stays in place.
  zoom(factor, share = 0.5) {
    const span = Math.min(Math.max(this.span / factor, this.narrowest), this.most - this.least);
    this.show(this.offset + share * (this.span - span), span);
  }

  reveal(begin, end) {
    const inside = begin >= this.offset && end <= this.offset + this.span;
    const covers = begin <= this.offset && end >= this.offset + this.span;
    if (inside || covers) this.changed();
    else this.show((begin + end - this.span) / 2, this.span);
  }
}
