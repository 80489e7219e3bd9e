// All words are in the markup, so the page can be read and searched where scripts are blocked.
#include <algorithm>

#include <fmt/core.h>

#include "report/timeline/svg_shapes.hpp"
#include "report/timeline/writers.hpp"
#include "report/xml.hpp"

namespace streamproof::report::timeline {
namespace {

// Three hex digits are two of base 64.
std::string base64_of_hex(std::string_view hex) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < hex.size(); at += 3) {
    std::string part(hex.substr(at, 3));
    const std::size_t given = part.size();
    part.resize(3, '0');
    const unsigned long bits = std::stoul(part, nullptr, 16);
    text += kDigits[bits >> 6];
    if (given > 1) text += kDigits[bits & 63];
  }
  return text + std::string((4 - text.size() % 4) % 4, '=');
}

// Only the page's own scripts and styles run, and nothing is fetched.
std::string security_policy() {
  std::string scripts;
  std::string styles;
  for (const EmbeddedFile& digest : web_digests()) {
    (digest.path.ends_with(".js") ? scripts : styles) +=
        fmt::format(" 'sha256-{}'", base64_of_hex(digest.content.substr(0, 64)));
  }
  return fmt::format(
      "default-src 'none'; script-src{}; style-src{}; base-uri 'none'; form-action 'none'; "
      "require-trusted-types-for 'script'",
      scripts, styles);
}

std::string inlined(std::string_view suffix, std::string_view element) {
  std::string text;
  for (const EmbeddedFile& file : web_files()) {
    if (file.path.ends_with(suffix)) text += fmt::format("<{0}>{1}</{0}>\n", element, file.content);
  }
  return text;
}

std::string html_notes(const std::vector<std::string>& notes) {
  if (notes.empty()) return {};
  std::string text = "<ul class=\"notes\">";
  for (const std::string& note : notes)
    text += "<li>" + with_code(note, "<code>", "</code>") + "</li>";
  return text + "</ul>\n";
}

std::string html_tag(Severity severity, const std::string& text) {
  return fmt::format(R"(<span class="tag {}">{}</span>)", class_of(severity), xml_text(text));
}

constexpr std::string_view kControls =
    R"(<div class="controls" role="group" aria-label="View">)"
    R"(<button type="button" data-action="in" aria-label="Zoom in">+</button>)"
    R"(<button type="button" data-action="out" aria-label="Zoom out">−</button>)"
    R"(<button type="button" data-action="all">Whole run</button>)"
    R"(<button type="button" data-action="reset">Reset</button></div>)";

constexpr std::string_view kInstructions =
    "<p id=\"keys\">Click a bar or an arrow for its source. Drag to pan, and Ctrl+scroll or pinch "
    "to zoom. "
    "In a picture, <kbd>←</kbd> <kbd>→</kbd> <kbd>↑</kbd> <kbd>↓</kbd> select, <kbd>M</kbd> goes "
    "to the next "
    "marked call, <kbd>+</kbd> <kbd>−</kbd> zoom, <kbd>Shift</kbd>+<kbd>←</kbd> <kbd>→</kbd> pan, "
    "<kbd>F</kbd> "
    "fits the whole run and <kbd>0</kbd> resets.</p>\n";

class HtmlWriter {
 public:
  explicit HtmlWriter(const Page& page) : page_(page) {}

  std::string write() && {
    for (const Section& section : page_.sections) add_section(section);
    const std::string title =
        !page_.sections.empty()
            ? fmt::format("{}: {}", page_.sections[0].verdict, page_.sections[0].heading)
            : page_.title;
    const bool long_page = figures_ > 2 || page_.sections.size() > 2;
    return fmt::format(
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<title>{}</title>\n{}</head>\n<body>\n<svg class=\"patterns\" "
        "aria-hidden=\"true\">{}</svg>\n"
        "<header><h1>{}</h1>\n{}<noscript><p>The pictures need JavaScript. <code>--format "
        "svg</code> "
        "gives them without it.</p></noscript></header>\n{}<main>\n{}</main>\n<footer>{}</footer>\n"
        "<script id=\"data\" type=\"application/json\">{}</script>\n{}</body>\n</html>\n",
        security_policy(), xml_text(title), inlined(".css", "style"), svg_patterns(),
        xml_text(page_.title), html_notes(page_.notes),
        long_page ? "<nav aria-label=\"Contents\"><ul>" + contents_ + "</ul></nav>\n" : "", body_,
        figures_ > 0 ? kInstructions : "", page_data(page_), inlined(".js", "script"));
  }

 private:
  void add_section(const Section& section) {
    const std::string title =
        html_tag(section.severity, section.verdict) + " " + xml_text(section.heading);
    contents_ += fmt::format("<li><a href=\"#result{}\">{}</a><ul>", ++sections_, title);
    body_ += fmt::format("<section id=\"result{}\">\n<h2>{}</h2>\n<p class=\"summary\">{}</p>\n{}",
                         sections_, title, xml_text(section.summary), html_notes(section.notes));
    for (const Figure& figure : section.figures) add_figure(figure);
    contents_ += "</ul></li>\n";
    body_ += "</section>\n";
  }

  void add_figure(const Figure& figure) {
    const std::string title =
        (figure.severity == Severity::Plain ? "" : html_tag(figure.severity, figure.label) + " ") +
        xml_text(figure.headline);
    contents_ += fmt::format("<li><a href=\"#figure{}\">{}</a></li>", ++figures_, title);
    body_ += fmt::format("<article id=\"figure{}\">\n<div class=\"heading\"><h3>{}</h3>{}</div>\n",
                         figures_, title, figure.scenes.empty() ? "" : kControls);
    if (!figure.scenes.empty()) add_scenes(figure);
    body_ += "<div class=\"words\"><div>";
    add_key_list(figure.key);
    body_ += html_notes(figure.notes);
    if (!figure.help.empty())
      body_ += "<p class=\"fix\"><strong>Fix:</strong> " +
               with_code(figure.help, "<code>", "</code>") + "</p>\n";
    body_ += "</div><div class=\"details\" aria-live=\"polite\"></div></div>\n</article>\n";
  }

  void add_scenes(const Figure& figure) {
    const bool to_scale = figure.scenes[0].to_scale;
    body_ += fmt::format("<div class=\"scenes{}\">\n",
                         figure.scenes.size() == 2 && !to_scale ? " beside" : "");
    for (const Scene& scene : figure.scenes) {
      body_ += fmt::format(
          "<figure><figcaption><strong class=\"{0}\">{1}</strong>: {2}</figcaption>\n"
          "<canvas data-scene=\"{3}\" tabindex=\"0\" role=\"application\" aria-label=\"{1}: {2}\" "
          "aria-describedby=\"keys\"></canvas>\n{4}</figure>\n",
          class_of(scene.severity), xml_text(scene.title), xml_text(scene.caption), scenes_++,
          html_notes(scene.omissions));
    }
    body_ += "</div>\n<ul class=\"legend\">";
    for (const LegendEntry& entry : legend_of(figure, false)) {
      body_ += fmt::format(
          R"(<li><svg width="{:.0f}" height="{:.0f}" aria-hidden="true">{}</svg>{}</li>)",
          LegendEntry::kWidth, LegendEntry::kHeight, entry.symbol, entry.meaning);
    }
    body_ += to_scale ? "</ul>\n" : "<li>time →, not to scale</li></ul>\n";
  }

  void add_key_list(const std::vector<KeyEntry>& key) {
    if (key.empty()) return;
    body_ += "<ul class=\"key\">";
    for (const KeyEntry& entry : key) {
      body_ += "<li>";
      if (entry.letter != 0) {
        body_ += fmt::format(
            R"(<button type="button" data-letter="{0}" aria-label="Select {0}">{0}</button>)",
            entry.letter);
      }
      body_ += "<div>" + xml_text(entry.text);
      if (entry.source != kNone) {
        const SourceListing& source = page_.sources[entry.source];
        body_ += fmt::format("<br><code><span class=\"place\">{}</span> {}</code>",
                             xml_text(source.place), xml_text(source.text));
      }
      body_ += "</div></li>\n";
    }
    body_ += "</ul>\n";
  }

  const Page& page_;
  std::string contents_;
  std::string body_;
  std::size_t sections_ = 0;
  std::size_t figures_ = 0;
  std::size_t scenes_ = 0;
};

}  // namespace

std::string html_page(const Page& page) {
  return HtmlWriter(page).write();
}

}  // namespace streamproof::report::timeline
