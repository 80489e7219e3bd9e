#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "report/text/style.hpp"
#include "report/timeline/string_table.hpp"
#include "report/timeline/svg_scene.hpp"
#include "report/timeline/svg_shapes.hpp"
#include "report/timeline/writers.hpp"
#include "report/xml.hpp"

namespace streamproof::report::timeline {
namespace {

// Text is set without knowing the reader's font, so these widths are those of a wide one.
constexpr std::size_t kProseColumns = 122;
constexpr std::size_t kHeadlineColumns = 84;
constexpr std::size_t kMostPlainSections = 20;
constexpr std::size_t kMostNotes = 12;

std::vector<std::string> wrapped(std::string_view text, std::size_t columns) {
  constexpr std::size_t kMostLines = 4;
  std::vector<std::string> lines;
  while (display_width(text) > columns && lines.size() + 1 < kMostLines) {
    std::size_t fits = cut_to(text, columns).size() - std::string_view("…").size();
    const std::size_t space = text.rfind(' ', fits);
    if (space != std::string_view::npos && space > fits / 2) fits = space + 1;
    lines.emplace_back(text.substr(0, fits));
    text.remove_prefix(fits);
  }
  lines.push_back(cut_to(text, columns));
  return lines;
}

class SvgWriter {
 public:
  explicit SvgWriter(const Page& page) : page_(page) {}

  std::string write() && {
    std::size_t plain = 0;
    std::size_t unlisted = 0;
    std::size_t unlisted_bad = 0;
    for (const Section& section : page_.sections) {
      if (!section.figures.empty() || plain++ < kMostPlainSections) {
        add_section(section);
      } else {
        ++unlisted;
        unlisted_bad += section.severity == Severity::Good ? 0 : 1;
      }
    }
    if (unlisted > 0) {
      add_prose("strong", fmt::format("not listed: {}, of which {} did not pass",
                                      counted(unlisted, "more result"), unlisted_bad));
    }
    add_notes(page_.notes);
    const double height = std::ceil(y_ + kSvgMargin - 4);
    return fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0:.0f}\" height=\"{1:.0f}\" "
        "viewBox=\"0 0 {0:.0f} {1:.0f}\" "
        "role=\"img\">\n<title>{2}</title>\n<style>\n{3}{4}</style>\n{5}\n{6}\n{7}</svg>\n",
        kSvgWidth, height, xml_text(title()), web_file("palette.css"), web_file("shapes.css"),
        svg_patterns(), svg_rect({0.5, 0.5, kSvgWidth - 1, height - 1}, "sheet", 8), body_);
  }

 private:
  std::string title() const {
    for (const Section& section : page_.sections) {
      if (!section.figures.empty()) return section.heading + ": " + section.figures[0].headline;
    }
    return page_.title;
  }

  void add(const std::string& element) { body_ += element + "\n"; }

  // Words in a severity, and then plain ones, as one wrapped paragraph.
  void add_lead(std::string_view classes, Severity severity, const std::string& lead,
                const std::string& rest, std::size_t columns, double leading) {
    std::size_t left = lead.size();
    for (const std::string& line : wrapped(lead + rest, columns)) {
      const std::size_t part = std::min(left, line.size());
      left -= part;
      add(fmt::format(
          R"(<text class="{}" x="{:.0f}" y="{:.1f}"><tspan class="strong {}">{}</tspan>{}</text>)",
          classes, kSvgMargin, y_ += leading, class_of(severity), xml_text(line.substr(0, part)),
          with_code(line.substr(part), "<tspan class=\"code\">", "</tspan>")));
    }
  }

  void add_prose(std::string_view classes, const std::string& text) {
    double indent = 0;
    for (const std::string& line : wrapped(text, kProseColumns)) {
      add(svg_text({kSvgMargin + std::exchange(indent, 14), y_ += 18}, classes, line));
    }
  }

  void add_notes(const std::vector<std::string>& notes) {
    for (std::size_t n = 0; n < std::min(notes.size(), kMostNotes); ++n)
      add_prose("faint", notes[n]);
    if (notes.size() > kMostNotes)
      add_prose("faint", "and " + counted(notes.size() - kMostNotes, "more note"));
  }

  void add_section(const Section& section) {
    if (!body_.empty()) y_ += 8;
    add_lead("faint", section.severity, section.verdict,
             fmt::format(" · {} · {}", section.heading, section.summary), kProseColumns, 18);
    add_notes(section.notes);
    for (const Figure& figure : section.figures) add_figure(figure);
  }

  void add_figure(const Figure& figure) {
    y_ += 6;
    add_lead("headline", figure.severity,
             figure.severity == Severity::Plain ? "" : figure.label + ": ", figure.headline,
             kHeadlineColumns, 22);
    for (const Scene& scene : figure.scenes) add_scene(scene);
    add_legend(figure);
    for (const KeyEntry& entry : figure.key) add_key_entry(entry);
    y_ += 4;
    add_notes(figure.notes);
    if (!figure.help.empty()) {
      y_ += 4;
      add_lead("prose", Severity::Good, "Fix: ", figure.help, kProseColumns, 18);
    }
  }

  void add_scene(const Scene& scene) {
    y_ += 12;
    add(svg_rect({kSvgMargin, y_, kSvgWidth - 2 * kSvgMargin, 1}, "tick"));
    y_ += 3;
    add_lead("prose", scene.severity, scene.title,
             scene.caption.empty() ? "" : ": " + scene.caption, kProseColumns, 18);
    const SvgScene drawn = svg_scene(page_, scene, y_ + 6);
    body_ += drawn.markup;
    y_ += drawn.height - (scene.bands.empty() && !scene.to_scale ? 14 : 0);
    add_notes(scene.omissions);
    add_notes(drawn.omissions);
  }

  void add_legend(const Figure& figure) {
    if (figure.scenes.empty()) return;
    double x = kSvgMargin;
    y_ += 26;
    const auto reserve_width = [&](double width) {
      if (x + width > kSvgWidth - kSvgMargin) {
        x = kSvgMargin;
        y_ += 20;
      }
      return std::exchange(x, x + width + 12);
    };
    for (const LegendEntry& entry : legend_of(figure, true)) {
      const double left =
          reserve_width(LegendEntry::kWidth + 6 + 6.7 * static_cast<double>(entry.meaning.size()));
      add(fmt::format(R"svg(<g transform="translate({:.1f} {:.1f})">{}</g>)svg", left, y_ - 11,
                      entry.symbol));
      add(svg_text({left + LegendEntry::kWidth + 6, y_}, "small faint", entry.meaning));
    }
    if (!figure.scenes[0].to_scale) {
      const double left = reserve_width(120);
      add(svg_text({left, y_}, "small faint", "time →, not to scale"));
    }
    y_ += 6;
  }

  void add_key_entry(const KeyEntry& entry) {
    constexpr double kIndent = kSvgMargin + 26;
    if (entry.letter != 0) add(svg_badge({kSvgMargin + 9, y_ + 16}, entry.letter));
    y_ += 3;
    for (const std::string& line : wrapped(entry.text, kProseColumns - 4))
      add(svg_text({kIndent, y_ += 17}, "prose", line));
    if (entry.source == kNone) return;
    const SourceListing& source = page_.sources[entry.source];
    const std::string place = cut_to(source.place.substr(source.place.rfind('/') + 1), 50);
    add(fmt::format(
        R"(<text class="name" x="{:.0f}" y="{:.1f}"><tspan class="faint">{}</tspan> {}</text>)",
        kIndent, y_ += 16, xml_text(place),
        xml_text(cut_to(source.text, 118 - display_width(place)))));
  }

  const Page& page_;
  std::string body_;
  double y_ = 10;  // the latest baseline
};

}  // namespace

std::string svg_image(const Page& page) {
  return SvgWriter(page).write();
}

}  // namespace streamproof::report::timeline
