// What a recording tells of its Python beyond the calls: where a line can be added, and which names
// it can use there. Advice and reports read this. No verdict or fingerprint does.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <vector>

#include "model/schedule/symbols.hpp"

namespace streamproof {

// A recorded stack shows this many frames, and then the user's own innermost one.
constexpr std::size_t kInnermostFrames = 4;

// The statement that holds a call site.
struct PythonStatement {
  std::uint32_t first_line = 0;
  std::uint32_t last_line = 0;
  std::uint32_t block_end = 0;  // the last line of the block that it stands in
  bool falls_through = false;   // a line after it runs as soon as its calls are made
  // If its value is the handle of its communication: the variable that keeps it, or empty.
  std::optional<NameId> handle;
  bool handle_is_optional = false;  // the call may be synchronous, and then gives None
  NameId device_sync = 0;           // what `torch.cuda.synchronize` is called there, or empty
  // The expressions that can be evaluated at every visit, each with whether it is sure to give a
  // tensor on the GPU. Older recordings do not say.
  std::optional<std::map<NameId, bool>> values;
  // Expressions, the best first, each with the name of the stream that it gave at every visit.
  std::vector<std::pair<NameId, NameId>> streams;
};

struct BlockNames {
  NameId label = 0;  // better than the block's own name, or empty
  // Call sites during which a stream other than its owner used it, with an expression for it there.
  std::vector<std::pair<StatementId, NameId>> holders;

  auto operator<=>(const BlockNames&) const = default;
};

struct PythonSource {
  bool has_scopes = false;  // it has whole stacks and `statements`, as older recordings do not
  std::map<NameId, NameId> installed;  // files, each with its path from its package on
  std::map<StatementId, PythonStatement> statements;  // only those before which a line can go
  std::vector<BlockNames> blocks;
};

inline bool has_scopes(const Symbols& symbols) {
  return symbols.python && symbols.python->has_scopes;
}

// A file's path from its package on, or empty unless that is an installed one.
inline std::string_view path_in_package(const Symbols& symbols, NameId file) {
  if (!symbols.python) return {};
  const auto found = symbols.python->installed.find(file);
  return found == symbols.python->installed.end() ? "" : symbols.name(found->second);
}

}  // namespace streamproof
