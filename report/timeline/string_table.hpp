// Keeps each text and each source line of a page once.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>

#include "api/diagnostics/describe.hpp"
#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

class StringTable {
 public:
  explicit StringTable(Page& page) : page_(&page) {}

  TextId text(std::string_view raw);
  TextId lines(const std::vector<std::string>& raw);
  TextId name(const Schedule& run, NameId id);
  SourceId source(const Schedule& run, StatementId statement);
  SourceId source(const SourceLocation& site);

  // Sources in this file then come with the lines around them.
  void add_file(const std::string& name, std::string_view content);

 private:
  TextId keep(std::string text);
  void use_symbols_of(const Schedule& run);

  Page* page_;
  std::unordered_map<std::string, TextId> texts_{{"", 0}};
  std::map<std::pair<std::string, std::string>, SourceId> sources_;
  std::map<std::string, std::vector<std::string>> files_;
  // Of the latest run's symbols, so that a long text is read once however many calls have it.
  std::shared_ptr<const Symbols> symbols_;
  std::unordered_map<NameId, TextId> names_;
  std::unordered_map<StatementId, SourceId> statements_;
};

// Printable, and cut with an ellipsis where it is too long for any picture.
std::string legible(std::string_view raw);

// The longest start of printable text that fits, with an ellipsis if that is not all.
std::string cut_to(std::string_view text, std::size_t columns);

}  // namespace streamproof::report::timeline
