#include "checker/fix/editor.hpp"

namespace streamproof::fix {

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
    instructions.push_back(editor.describe(edit));
    instructions.back().code = edit.header.empty() ? edit.code : edit.header + ": " + edit.code;
  }
  return instructions;
}

}  // namespace streamproof::fix
