// The symbols of a scene as SVG, for the image and for the legend of the page. web/shapes.css
// styles them, and web/painter.js draws the same on a canvas.
#pragma once

#include <string>
#include <vector>

#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

struct Position {
  double x = 0;
  double y = 0;
};

std::string_view class_of(Severity severity);
std::string_view class_of(BarKind kind);

std::string svg_patterns();  // once in a document
std::string svg_rect(const Box& box, std::string_view classes, double radius = 0);
std::string svg_text(Position at, std::string_view classes, std::string_view text);
std::string svg_bar(const Bar& bar, const Box& box);
std::string svg_badge(Position centre, char letter);
// A slack wait held nothing up in this run, and is drawn faintly.
std::string svg_arrow(ArrowKind kind, Position from, Position to, bool slack = false);

// Escaped, with what stands between backticks inside these tags.
std::string with_code(std::string_view text, std::string_view open, std::string_view close);

// These leave and enter bars at their sides, and the others at their tops and bottoms.
inline bool goes_sideways(ArrowKind kind) {
  return kind == ArrowKind::WaitsFor || kind == ArrowKind::Behind;
}

struct LegendEntry {
  static constexpr double kWidth = 26;
  static constexpr double kHeight = 14;

  std::string symbol;
  std::string_view meaning;
};

// Of the symbols that the figure uses, or with `focus_only` those that it shows at first.
std::vector<LegendEntry> legend_of(const Figure& figure, bool focus_only);

}  // namespace streamproof::report::timeline
