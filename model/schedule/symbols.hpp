// Interned names and source statements, shared by all the runs of one input.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "model/schedule/ids.hpp"

namespace streamproof {

// The place that a call comes from: a statement of a spec, or a Python call site.
struct Statement {
  NameId file = 0;
  std::uint32_t line = 0;  // lines and columns count from 1; 0 is unknown
  std::uint32_t column = 0;
  std::uint32_t end_line = 0;  // the last line, of the body too where it has one
  NameId text = 0;
  NameId function = 0;  // the enclosing one, or empty

  auto operator<=>(const Statement&) const = default;
};

struct PythonSource;

// Only ever grows, so ids and the views that `name` returns stay valid.
class Symbols {
 public:
  Symbols();

  NameId intern(std::string_view text);
  std::string_view name(NameId id) const { return names_[id]; }
  std::size_t name_count() const { return names_.size(); }
  std::size_t name_bytes() const { return name_bytes_; }

  StatementId add(const Statement& statement);
  StatementId intern(const Statement& statement);  // equal ones get one id
  const Statement& statement(StatementId id) const { return statements_[id]; }
  std::size_t statement_count() const { return statements_.size(); }

  std::shared_ptr<const PythonSource> python;  // null unless the input is a recording

 private:
  struct Bucket {
    std::uint32_t hash = 0;
    NameId name = kNone;
  };

  std::string_view store(std::string_view text);
  void grow();

  std::vector<std::string_view> names_;
  std::vector<Bucket> buckets_;  // open addressing: a loop may make millions of names
  std::vector<std::unique_ptr<char[]>> chunks_;
  char* unused_ = nullptr;
  std::size_t unused_size_ = 0;
  std::size_t name_bytes_ = 0;
  std::vector<Statement> statements_;
  std::map<Statement, StatementId> interned_;
};

}  // namespace streamproof
