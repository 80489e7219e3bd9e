// The panel about what is selected. Everything goes in as text, never as markup.
"use strict";

const MOST_ARROWS_LISTED = 8;

// How an arrow reads from the bar at its head, and from that at its tail.
const ARROW_WORDS = {
  wait: ["waits for", "holds back"],
  rule: ["follows", "comes before"],
  blamed: ["waits for", "holds back"],
  missing: ["should wait for", "should hold back"],
  needs: ["is awaited by", "waits for"],
  behind: ["holds back", "is queued behind"],
  differs: ["differs from", "differs from"],
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function sourceParts(source) {
  if (!source) return [element("p", "place", "The input gives no source line for this.")];
  const known = source.listing.length > 0;
  const lines = (known ? source.listing : [source.text]).map((text, index) => {
    const number = known ? source.firstLine + index : source.line;
    const line = `${String(number).padStart(4)}  ${text}\n`;
    return element(number === source.line ? "mark" : "span", "", line);
  });
  return [element("p", "place", source.place), element("pre", "", ...lines)];
}

function nameOfEnd({ bar, row }) {
  return `${bar ? `${bar.name} on ` : ""}${row.name} (${row.group})`;
}

function barFacts(scene, bar) {
  const facts = bar.details === "" ? [] : bar.details.split("\n");
  if (bar.completion !== "ends") {
    facts.unshift(`it ${bar.completion}`);
  } else if (scene.toScale) {
    if (bar.start > bar.begin) facts.unshift(`waits ${formatTime(bar.start - bar.begin)} for peers`);
    const length = formatTime(bar.end - bar.start);
    facts.unshift(`starts at ${formatTime(bar.start, 9)} and takes ${length}`);
  }
  const arrows = scene.arrows.filter(({ from, to }) => from.bar === bar || to.bar === bar);
  for (const arrow of arrows.slice(0, MOST_ARROWS_LISTED)) {
    const [atHead, atTail] = ARROW_WORDS[arrow.kind];
    const [words, other] = arrow.to.bar === bar ? [atHead, arrow.from] : [atTail, arrow.to];
    const through = arrow.source ? `, through ${arrow.name} at ${arrow.source.place}` : "";
    facts.push(`${words} ${nameOfEnd(other)}${through}`);
  }
  const unlisted = arrows.length - MOST_ARROWS_LISTED;
  if (unlisted > 0) facts.push(`and ${unlisted} more`);
  return facts;
}

function titleOf({ letter, name, subtitle, row }) {
  return `${letter && `${letter}: `}${row.memory ? subtitle : name} on ${row.name} (${row.group})`;
}

function showDetails(panel, scene, item) {
  if (!item) {
    panel.replaceChildren(element("p", "place", "Click a bar or an arrow to see its source."));
    return;
  }
  const isBar = item.row !== undefined;
  const title = isBar
    ? titleOf(item)
    : `${nameOfEnd(item.to)} ${ARROW_WORDS[item.kind][0]} ${nameOfEnd(item.from)}`;
  const facts = isBar ? barFacts(scene, item) : [];
  panel.replaceChildren(
    element("h4", "", title),
    ...(isBar || item.source ? sourceParts(item.source) : []),
    element("ul", "notes", ...facts.map((fact) => element("li", "", fact))),
  );
}
