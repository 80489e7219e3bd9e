// What a spec declares, read and checked but not yet evaluated.
#pragma once

#include "model/language/literal.hpp"
#include "model/language/spec.hpp"
#include "model/language/syntax/syntax.hpp"

namespace streamproof::spec {

// An expression of the header.
struct Formula {
  enum class Sees : std::uint8_t { Params, Ranks, Rank };  // each includes those before it

  Expr expr;
  Sees sees = Sees::Params;
};
using FormulaId = std::uint32_t;  // kNone where the header leaves it out

struct Declaration {
  std::string name;
  Offset offset = 0;
};

struct Header {
  struct Param : Declaration {
    Literal value;
  };
  struct Stream : Declaration {
    FormulaId blocking = kNone;
  };
  struct Group : Declaration {
    FormulaId colour = kNone;
  };
  struct Buffer : Declaration {
    FormulaId size = kNone;
    FormulaId copies = kNone;
    FormulaId dtype = kNone;
    FormulaId memory = kNone;
  };
  struct Timing {
    FormulaId launch = kNone;
    FormulaId kernel = kNone;
    FormulaId latency = kNone;
    FormulaId bandwidth = kNone;
  };
  // A setting that is written in the spec.
  struct Given : Declaration {
    Literal value;
  };
  struct Sweep : Declaration {
    std::vector<Given> values;
  };

  std::string name;
  std::string about;
  std::vector<Param> params;
  std::vector<Sweep> sweep;
  FormulaId ranks = kNone;
  std::vector<Stream> streams;  // without `default`
  std::vector<Group> groups;    // without `world`
  std::vector<Buffer> buffers;
  Timing timing;
  std::optional<Expectation> expect;
  std::vector<Case> cases;
  std::vector<Given> case_settings;  // of all the cases
  std::vector<Formula> formulas;

  // The names that it gives the program, in the order of their global slots.
  std::vector<std::string> globals() const;
  std::size_t ranks_slot() const { return params.size(); }
  std::size_t first_stream_slot() const { return ranks_slot() + 1; }
  std::size_t first_group_slot() const { return first_stream_slot() + 1 + streams.size(); }
  std::size_t first_buffer_slot() const { return first_group_slot() + 1 + groups.size(); }
};

struct HeaderAndProgram {
  Header header;
  const Node* program = nullptr;
};

HeaderAndProgram read_header(const Source& source, const Limits& limits, const Node& root);

}  // namespace streamproof::spec
