#include "report/timeline/svg_scene.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "report/text/style.hpp"
#include "report/timeline/string_table.hpp"
#include "report/timeline/svg_shapes.hpp"

namespace streamproof::report::timeline {
namespace {

constexpr double kPlotLeft = 128;
constexpr double kPlotRight = kSvgWidth - kSvgMargin;
constexpr double kColumn = 6.95;  // of the monospace names
constexpr double kThinnest = 2.5;
constexpr std::size_t kMostArrows = 200;

// The number at the end is often all that tells a name from the next.
std::string cut_name(std::string_view name, std::size_t columns) {
  const std::string_view number = name.substr(name.find_last_not_of("0123456789") + 1);
  if (display_width(name) <= columns || number.size() + 2 > columns) return cut_to(name, columns);
  return cut_to(name, columns - number.size()) + std::string(number);
}

class ScenePlotter {
 public:
  ScenePlotter(const Page& page, const Scene& scene) : page_(page), scene_(scene) {}

  SvgScene plot(double top) && {
    const double bottom = plot_rows(top);
    plot_axis(top, bottom);
    for (const Band& band : scene_.bands) plot_band(band, bottom, false);
    plot_bars();
    plot_arrows();
    for (const Band& band : scene_.bands) plot_band(band, bottom, true);
    out_.markup += badges_;
    out_.height = bottom - top + (scene_.to_scale && !scene_.bands.empty() ? 44 : 26);
    return std::move(out_);
  }

 private:
  double x_of(Nanoseconds time) const {
    const double share = static_cast<double>(time - scene_.focus_begin) /
                         static_cast<double>(scene_.focus_end - scene_.focus_begin);
    return kPlotLeft + (kPlotRight - kPlotLeft) * std::clamp(share, 0.0, 1.0);
  }
  bool in_focus(Nanoseconds time) const {
    return time >= scene_.focus_begin && time <= scene_.focus_end;
  }
  void add(const std::string& element) { out_.markup += element + "\n"; }

  bool in_focus(const Bar& bar) const {
    if (bar.begin == bar.end) return in_focus(bar.begin);
    return bar.end > scene_.focus_begin && bar.begin < scene_.focus_end;
  }

  // A lane in which nothing happens, or a host that only waits, would distract from a finding.
  std::vector<bool> rows_to_skip() const {
    std::vector<bool> skip(scene_.rows.size(), !scene_.to_scale);
    for (const Bar& bar : scene_.bars) {
      const bool idle = bar.kind == BarKind::Wait && bar.completion == Completion::Ends &&
                        !bar.marked && bar.begin <= scene_.focus_begin &&
                        bar.end > scene_.focus_end;
      if (in_focus(bar) && !idle) skip[bar.row] = false;
    }
    for (const Arrow& arrow : scene_.arrows) {
      if (!in_focus(arrow.from.time) || !in_focus(arrow.to.time)) continue;
      skip[arrow.from.row] = false;
      skip[arrow.to.row] = false;
    }
    return skip;
  }

  double plot_rows(double y) {
    const std::vector<bool> skip = rows_to_skip();
    const Row* above = nullptr;
    for (std::size_t r = 0; r < scene_.rows.size(); ++r) {
      const Row& row = scene_.rows[r];
      if (skip[r]) {
        lanes_.push_back({kPlotLeft, y + 20});
        continue;
      }
      if (above == nullptr || row.group != above->group) {
        y += above == nullptr ? 22 : 30;
        add(svg_text({kSvgMargin, y - 8}, "group", cut_to(row.group, 60)));
      } else {
        y += row.memory ? 3 : 24;
      }
      const Box lane{kPlotLeft, y, kPlotRight - kPlotLeft, row.memory ? 20.0 : 34.0};
      lanes_.push_back(lane);
      add(svg_rect(lane, "lane"));
      add(svg_text({kSvgMargin, y + lane.height / 2 + 4}, row.memory ? "name faint" : "name",
                   cut_to((row.memory ? "on " : "") + row.name, 15)));
      y += lane.height;
      above = &row;
    }
    return y;
  }

  void plot_axis(double top, double bottom) {
    if (!scene_.to_scale) return;
    Nanoseconds step = 1;
    for (int turn = 0; (scene_.focus_end - scene_.focus_begin) / step > 8; ++turn) {
      step = turn % 3 == 1 ? step / 2 * 5 : step * 2;  // 1, 2, 5, 10
    }
    for (Nanoseconds n = (scene_.focus_begin + step - 1) / step; n <= scene_.focus_end / step;
         ++n) {
      const double x = x_of(n * step);
      add(svg_rect({x - 0.5, top + 20, 1, bottom - top - 16}, "tick"));
      add(svg_text({std::min(x, kPlotRight - 14), bottom + 17}, "small faint middle",
                   n == 0 ? "0" : format_duration(n * step)));
    }
  }

  void plot_band(const Band& band, double bottom, bool over_bars) {
    if (band.end < scene_.focus_begin || band.begin > scene_.focus_end) return;
    const double top = lanes_[band.first_row].y - 5;
    const double foot = bottom + (scene_.to_scale ? 24 : 6);
    const Box box{x_of(band.begin), top, x_of(band.end) - x_of(band.begin), foot - top};
    if (!over_bars) {
      add(svg_rect(box, "band"));
      add(fmt::format(
          R"(<path class="band-edge" d="M{0:.1f} {2:.1f}V{3:.1f}M{1:.1f} {2:.1f}V{3:.1f}"/>)",
          box.x, box.x + box.width, top, foot));
      return;
    }
    const std::string label = cut_to(band.label, 95);
    const double half = 3.9 * static_cast<double>(display_width(label));
    const double x =
        std::max(kSvgMargin + half, std::min(box.x + box.width / 2, kPlotRight - half));
    add(svg_text({x, foot + 14}, "callout bad middle", label));
  }

  // Bars too thin to tell apart become one strip, so that the size of the image has a bound.
  void plot_bars() {
    struct Strip {
      double left = 0;
      double right = 0;
      BarKind kind = BarKind::Kernel;
    };
    std::vector<Strip> strips(scene_.rows.size());
    const auto flush = [&](RowId row) {
      const Strip& strip = strips[row];
      if (strip.right == strip.left) return;
      add(svg_rect({strip.left, lanes_[row].y, strip.right - strip.left, lanes_[row].height},
                   fmt::format("dense {}", class_of(strip.kind))));
    };
    std::string marked;
    for (const Bar& bar : scene_.bars) {
      if (!in_focus(bar) || lanes_[bar.row].height == 0) continue;
      Box box{x_of(bar.begin), lanes_[bar.row].y, x_of(bar.end) - x_of(bar.begin),
              lanes_[bar.row].height};
      if (bar.marked) {
        box.width = std::max(box.width, kThinnest);
        marked += bar_markup(bar, box);
      } else if (box.width >= kThinnest) {
        out_.markup += bar_markup(bar, box);
      } else {
        Strip& strip = strips[bar.row];
        if (box.x > strip.right + 0.5 || (bar.kind != strip.kind && box.x > strip.left + 6)) {
          flush(bar.row);
          strip = {box.x, box.x, bar.kind};
        }
        strip.right = std::max(strip.right, box.x + std::max(box.width, 1.0));
      }
    }
    for (RowId row = 0; row < strips.size(); ++row) flush(row);
    out_.markup += marked;
  }

  std::string bar_markup(const Bar& bar, Box box) {
    const bool memory = scene_.rows[bar.row].memory;
    if (bar.letter != 0 && !memory)
      badges_ += svg_badge({box.x + std::min(20.0, box.width / 2), box.y - 4}, bar.letter) + "\n";
    std::string text;
    const double idle = x_of(bar.start) - box.x;
    if (idle >= 1 && !memory) {
      text = svg_bar({0, BarKind::Wait}, {box.x, box.y, idle, box.height});
      box = {box.x + idle, box.y, std::max(box.width - idle, 1.0), box.height};
    }
    text += svg_bar(bar, box);
    const auto columns = static_cast<std::size_t>(std::max(box.width - 4, 0.0) / kColumn);
    if (columns < 3) return text + "\n";
    const std::string& subtitle = page_.texts[bar.subtitle];
    const bool two_lines = !memory && !subtitle.empty() &&
                           std::min<std::size_t>(display_width(subtitle), 8) <= columns * 11 / 10;
    const Position centre{box.x + box.width / 2, box.y + box.height / 2};
    text += svg_text({centre.x, centre.y + (two_lines ? -2 : 4)},
                     bar.marked ? "name middle strong" : "name middle",
                     cut_name(page_.texts[bar.name], columns));
    if (two_lines)
      text += svg_text({centre.x, centre.y + 11}, "subtitle middle",
                       cut_to(subtitle, columns * 11 / 10));
    return text + "\n";
  }

  Position position_of(const Anchor& own, const Anchor& other, ArrowKind kind) const {
    const Box& lane = lanes_[own.row];
    const double share = goes_sideways(kind) ? 0.5 : other.row > own.row ? 1 : 0;
    return {x_of(own.time), lane.y + share * lane.height};
  }

  void plot_arrows() {
    std::vector<const Arrow*> shown;
    for (const Arrow& arrow : scene_.arrows) {
      if (in_focus(arrow.from.time) && in_focus(arrow.to.time)) shown.push_back(&arrow);
    }
    if (shown.size() > kMostArrows) {
      const std::size_t hidden = std::erase_if(shown, [](const Arrow* arrow) {
        return !arrow->labelled && !goes_sideways(arrow->kind);
      });
      out_.omissions.push_back(fmt::format("not drawn: {}, which --format html shows on zooming in",
                                           counted(hidden, "arrow")));
    }
    for (const Arrow* arrow : shown) {
      const Position from = position_of(arrow->from, arrow->to, arrow->kind);
      const Position to = position_of(arrow->to, arrow->from, arrow->kind);
      add(svg_arrow(arrow->kind, from, to,
                    arrow->kind == ArrowKind::Wait && arrow->to.time > arrow->from.time));
      if (!arrow->labelled) continue;
      const std::string& label = page_.texts[arrow->name];
      const double x = (from.x + to.x) / 2;
      const double gap = !goes_sideways(arrow->kind) && from.y < to.y ? 34 : 10;  // past a letter
      const bool fits = x + gap + 7.8 * static_cast<double>(display_width(label)) < kPlotRight;
      // Beside the head, where it lies between two lanes.
      const double y =
          goes_sideways(arrow->kind) ? (from.y + to.y) / 2 : to.y + (from.y > to.y ? 13 : -12);
      badges_ +=
          svg_text({x + (fits ? gap : -10), y + 4},
                   fmt::format("callout {}{}", arrow->kind == ArrowKind::Missing ? "good" : "bad",
                               fits ? "" : " right"),
                   label) +
          "\n";
    }
  }

  const Page& page_;
  const Scene& scene_;
  SvgScene out_;
  std::vector<Box> lanes_;  // without height if skipped
  std::string badges_;      // and the labels, which lie over all else
};

}  // namespace

SvgScene svg_scene(const Page& page, const Scene& scene, double top) {
  return ScenePlotter(page, scene).plot(top);
}

}  // namespace streamproof::report::timeline
