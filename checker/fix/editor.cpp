#include "checker/fix/editor.hpp"

#include "model/schedule/python_source.hpp"

namespace streamproof::fix {

SourceLine locate(const Symbols& symbols, StatementId statement) {
  if (statement == kNone) return {};
  const Statement& source = symbols.statement(statement);
  return {std::string(symbols.name(source.file)), source.line,
          std::string(path_in_package(symbols, source.file))};
}

std::vector<Edit> edits_of(const std::vector<Change>& changes) {
  std::vector<Edit> edits;
  for (const Change& change : changes) {
    edits.insert(edits.end(), change.edits.begin(), change.edits.end());
  }
  return edits;
}

std::vector<EditDescription> instructions_for(const std::vector<Change>& changes,
                                              const Editor& editor) {
  std::vector<EditDescription> instructions;
  for (const Edit& edit : edits_of(changes)) {
    if (edit.code.empty()) continue;  // the source has it already
    instructions.push_back(editor.describe(edit));
    instructions.back().code = edit.header.empty() ? edit.code : edit.header + ": " + edit.code;
  }
  return instructions;
}

}  // namespace streamproof::fix
