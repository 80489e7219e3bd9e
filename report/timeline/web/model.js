// Reads what page_data.cpp wrote. The lists of kinds follow the enums of page.hpp.
"use strict";

const BAR_KINDS = ["kernel", "communication", "copy", "wait", "call", "read", "write"];
const COMPLETIONS = ["ends", "never ends", "never starts"];
const ARROW_KINDS = ["wait", "rule", "blamed", "missing", "needs", "behind", "differs"];

function unpack(numbers, size, make) {
  const items = [];
  for (let at = 0; at < numbers.length; at += size) items.push(make(numbers.slice(at, at + size)));
  return items;
}

// The first index from `low` on whose item passes; all after it must pass too.
function firstWhere(items, passes, low = 0) {
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

function readScene(page, index) {
  const data = page.scenes[index];
  const rows = data.rows.map((row, place) => ({ ...row, index: place, bars: [] }));
  const bars = unpack(data.bars, 12, (fields) => {
    const [row, kind, completion, marked, letter, begin, idle, length, name, subtitle, details, source] =
      fields;
    const bar = {
      row: rows[row],
      index: rows[row].bars.length,
      kind: BAR_KINDS[kind],
      completion: COMPLETIONS[completion],
      marked: marked === 1,
      letter: letter ? String.fromCharCode(letter) : "",
      begin,
      start: begin + idle,
      end: begin + length,
      name: page.texts[name],
      subtitle: page.texts[subtitle],
      details: page.texts[details],
      source: page.sources[source],
    };
    bar.row.bars.push(bar);
    return bar;
  });
  const arrows = unpack(data.arrows, 10, (fields) => {
    const [kind, fromRow, fromTime, fromBar, toRow, toTime, toBar, name, labelled, source] = fields;
    return {
      kind: ARROW_KINDS[kind],
      from: { row: rows[fromRow], time: fromTime, bar: bars[fromBar] },
      to: { row: rows[toRow], time: toTime, bar: bars[toBar] },
      name: page.texts[name],
      labelled: labelled === 1,
      source: page.sources[source],
    };
  });
  const marked = bars.filter((bar) => bar.marked);
  return { ...data, rows, bars, arrows, marked };
}

function formatTime(nanoseconds, digits = 6) {
  const size = Math.abs(nanoseconds);
  const [unit, name] = size >= 1e9 ? [1e9, "s"] : size >= 1e6 ? [1e6, "ms"] : [1e3, "us"];
  return size === 0 ? "0" : `${Number((nanoseconds / unit).toPrecision(digits))} ${name}`;
}
