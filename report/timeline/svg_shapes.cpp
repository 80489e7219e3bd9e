#include "report/timeline/svg_shapes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "report/xml.hpp"

namespace streamproof::report::timeline {
namespace {

template <class Enum, std::size_t kSize>
std::string_view word_for(Enum value, const std::array<const char*, kSize>& words) {
  return words.at(static_cast<std::size_t>(value));
}

std::string svg_head(Position tip, Position towards, std::string_view classes) {
  const double length = std::max(std::sqrt(towards.x * towards.x + towards.y * towards.y), 1e-6);
  const double dx = towards.x / length;
  const double dy = towards.y / length;
  return fmt::format(R"(<path class="head {}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}L{:.1f} {:.1f}Z"/>)",
                     classes, tip.x, tip.y, tip.x - 8 * dx - 4 * dy, tip.y - 8 * dy + 4 * dx,
                     tip.x - 8 * dx + 4 * dy, tip.y - 8 * dy - 4 * dx);
}

constexpr Box kSymbol{1, 1, LegendEntry::kWidth - 2, LegendEntry::kHeight - 2};

void note_bar(const Bar& bar, std::map<int, LegendEntry>& entries) {
  const auto add = [&](int place, BarKind kind, Completion completion, std::string_view meaning) {
    if (!entries.contains(place))
      entries[place] = {svg_bar({0, kind, completion}, kSymbol), meaning};
  };
  if (bar.completion == Completion::NeverEnds)
    return add(10, BarKind::Kernel, bar.completion, "never ends");
  if (bar.completion == Completion::NeverStarts)
    return add(11, BarKind::Kernel, bar.completion, "never starts");
  if (bar.start > bar.begin || bar.kind == BarKind::Wait)
    add(9, BarKind::Wait, bar.completion, "waiting");
  if (bar.kind > BarKind::Copy) return;
  add(static_cast<int>(bar.kind), bar.kind, bar.completion, class_of(bar.kind));
}

}  // namespace

std::string_view class_of(Severity severity) {
  return word_for(severity, std::array{"plain", "good", "warning", "bad"});
}

std::string_view class_of(BarKind kind) {
  return word_for(kind,
                  std::array{"kernel", "communication", "copy", "idle", "call", "read", "write"});
}

std::string svg_patterns() {
  std::string text = "<defs>";
  for (const char* name : {"idle", "stuck"}) {
    text += fmt::format(
        R"svg(<pattern id="{0}" width="7" height="7" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">)svg"
        R"(<rect class="{0}-ground" width="7" height="7"/><rect class="{0}-stripe" width="2" height="7"/></pattern>)",
        name);
  }
  return text + "</defs>";
}

std::string svg_rect(const Box& box, std::string_view classes, double radius) {
  return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"{}/>)",
                     classes, box.x, box.y, box.width, box.height,
                     radius > 0 ? fmt::format(R"( rx="{:.1f}")", radius) : "");
}

std::string svg_text(Position at, std::string_view classes, std::string_view text) {
  return fmt::format(R"(<text class="{}" x="{:.1f}" y="{:.1f}">{}</text>)", classes, at.x, at.y,
                     xml_text(text));
}

std::string svg_bar(const Bar& bar, const Box& box) {
  const std::string_view look = bar.completion == Completion::NeverEnds     ? "stuck"
                                : bar.completion == Completion::NeverStarts ? "ghost"
                                                                            : class_of(bar.kind);
  const double radius = bar.kind == BarKind::Communication ? 11
                        : bar.kind == BarKind::Kernel      ? 3
                                                           : 0;
  return svg_rect(box, fmt::format("bar {}{}", look, bar.marked ? " marked" : ""),
                  std::min({radius, box.width / 2, box.height / 2}));
}

std::string svg_badge(Position centre, char letter) {
  return fmt::format(R"(<circle class="badge" cx="{:.1f}" cy="{:.1f}" r="8.5"/>)", centre.x,
                     centre.y) +
         svg_text({centre.x, centre.y + 4}, "letter", std::string(1, letter));
}

std::string with_code(std::string_view text, std::string_view open, std::string_view close) {
  std::string escaped = xml_text(text);
  if (std::count(escaped.begin(), escaped.end(), '`') % 2 != 0) return escaped;
  std::string marked;
  bool inside = false;
  for (const char byte : escaped) {
    inside = inside != (byte == '`');
    marked += byte != '`' ? std::string_view(&byte, 1) : inside ? open : close;
  }
  return marked;
}

std::string svg_arrow(ArrowKind kind, Position from, Position to, bool slack) {
  const std::string_view look =
      word_for(kind, std::array{"wait", "rule", "blamed", "missing", "needs", "behind", "differs"});
  Position towards{to.x - from.x, to.y - from.y};
  std::string path = fmt::format("M{:.1f} {:.1f}", from.x, from.y);
  if (goes_sideways(kind)) {
    const double bend = std::copysign(std::min(std::abs(towards.x) / 2, 40.0), towards.x);
    path += fmt::format("C{:.1f} {:.1f} {:.1f} {:.1f} {:.1f} {:.1f}", from.x + bend, from.y,
                        to.x - bend, to.y, to.x - std::copysign(6, towards.x), to.y);
    towards.y = 0;
  } else {
    path += fmt::format("L{:.1f} {:.1f}", to.x, to.y);
  }
  std::string text =
      fmt::format(R"(<path class="line {}" d="{}"/>)", look, path) + svg_head(to, towards, look);
  if (kind == ArrowKind::Differs) text += svg_head(from, {-towards.x, -towards.y}, look);
  return slack ? "<g class=\"slack\">" + text + "</g>" : text;
}

std::vector<LegendEntry> legend_of(const Figure& figure, bool focus_only) {
  std::map<int, LegendEntry> entries;
  for (const Scene& scene : figure.scenes) {
    const auto shown = [&](Nanoseconds a, Nanoseconds b) {
      return !focus_only ||
             (std::max(a, b) >= scene.focus_begin && std::min(a, b) <= scene.focus_end);
    };
    for (const Bar& bar : scene.bars) {
      if (shown(bar.begin + 1, std::max(bar.begin + 1, bar.end - 1))) note_bar(bar, entries);
    }
    for (const Arrow& arrow : scene.arrows) {
      const int place = 20 + static_cast<int>(arrow.kind);
      if (entries.contains(place) || !shown(arrow.from.time, arrow.to.time)) continue;
      entries[place] = {
          svg_arrow(arrow.kind, {1, 7}, {LegendEntry::kWidth - 1, 7}),
          word_for(arrow.kind,
                   std::array{"a wait", "a rule or a message", "a costly wait", "a missing wait",
                              "waits for", "is queued behind", "differs from"})};
    }
  }
  std::vector<LegendEntry> legend;
  legend.reserve(entries.size());
  for (auto& [place, entry] : entries) legend.push_back(std::move(entry));
  return legend;
}

}  // namespace streamproof::report::timeline
