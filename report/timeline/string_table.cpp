#include "report/timeline/string_table.hpp"

#include <algorithm>

#include "report/text/style.hpp"
#include "report/words/check_words.hpp"
#include "support/utf8.hpp"

namespace streamproof::report::timeline {

std::string cut_to(std::string_view text, std::size_t columns) {
  if (display_width(text) <= columns) return std::string(text);
  std::size_t end = 0;
  for (std::size_t width = 1; end < text.size();) {
    const std::size_t bytes = std::max<std::size_t>(first_code_point(text.substr(end)).bytes, 1);
    width += display_width(text.substr(end, bytes));
    if (width > columns) break;
    end += bytes;
  }
  return end == 0 ? "" : std::string(text.substr(0, end)) + "…";
}

std::string legible(std::string_view raw) {
  constexpr std::size_t kWidest = 1000;
  return cut_to(printable(raw.substr(0, 8 * kWidest)), kWidest);
}

TextId StringTable::keep(std::string text) {
  const auto [place, fresh] = texts_.try_emplace(text, static_cast<TextId>(page_->texts.size()));
  if (fresh) page_->texts.push_back(std::move(text));
  return place->second;
}

TextId StringTable::text(std::string_view raw) {
  return keep(legible(raw));
}

TextId StringTable::lines(const std::vector<std::string>& raw) {
  std::vector<std::string> shown(raw.size());
  std::transform(raw.begin(), raw.end(), shown.begin(), legible);
  return keep(join(shown, "\n"));
}

void StringTable::use_symbols_of(const Schedule& run) {
  if (symbols_ == run.symbols) return;
  symbols_ = run.symbols;
  names_.clear();
  statements_.clear();
}

TextId StringTable::name(const Schedule& run, NameId id) {
  use_symbols_of(run);
  const auto [place, fresh] = names_.try_emplace(id);
  if (fresh) place->second = text(run.text(id));
  return place->second;
}

SourceId StringTable::source(const Schedule& run, StatementId statement) {
  use_symbols_of(run);
  const auto [place, fresh] = statements_.try_emplace(statement);
  if (fresh) place->second = source(describe_site(run, statement));
  return place->second;
}

SourceId StringTable::source(const SourceLocation& site) {
  constexpr std::uint32_t kAround = 3;
  if (site.line == 0) return kNone;
  const auto [place, fresh] = sources_.try_emplace({place_of(site), site.text},
                                                   static_cast<SourceId>(page_->sources.size()));
  if (!fresh) return place->second;
  SourceListing source{legible(place_of(site)), legible(site.text), site.line};
  const auto file = files_.find(site.file);
  if (file != files_.end() && site.line <= file->second.size()) {
    source.first_line = site.line - std::min(kAround, site.line - 1);
    const std::size_t last = std::min<std::size_t>(site.line + kAround, file->second.size());
    for (std::size_t line = source.first_line; line <= last; ++line) {
      source.listing.push_back(legible(file->second[line - 1]));
    }
  }
  page_->sources.push_back(std::move(source));
  return place->second;
}

void StringTable::add_file(const std::string& name, std::string_view content) {
  const auto [file, fresh] = files_.try_emplace(name);
  while (fresh && !content.empty()) {
    std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
    file->second.emplace_back(line);
  }
}

}  // namespace streamproof::report::timeline
