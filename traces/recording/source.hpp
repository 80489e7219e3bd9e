// Reads the records that tell of a recording's Python source, and joins those of its ranks.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "model/schedule/program.hpp"
#include "model/schedule/python_source.hpp"
#include "model/schedule/symbols.hpp"
#include "traces/recording/declared.hpp"

namespace streamproof::traces {

class SourceReader {
 public:
  explicit SourceReader(Symbols& symbols) : symbols_(&symbols) { symbols.python = source_; }

  void read_package_path(NameId file, RecordFields& fields);
  void read_statement(StatementId site, RecordFields& fields,
                      const std::function<NameId(RecordFields&)>& take_stream);
  void read_names(BufferId block, RecordFields& fields, Declared<StatementId>& sites);
  void end_rank(Program& program);

  std::size_t entries() const { return entries_; }

 private:
  Symbols* symbols_;
  std::shared_ptr<PythonSource> source_ = std::make_shared<PythonSource>();
  std::map<BufferId, BlockNames> blocks_;  // of the rank that is being read
  std::map<BlockNames, std::uint32_t> interned_;
  std::size_t entries_ = 0;
};

}  // namespace streamproof::traces
