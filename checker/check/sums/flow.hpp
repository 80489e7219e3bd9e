// Where each element of one program's memory comes from in the reference run. It needs no peers:
// what a communication delivers stays a symbol, to be filled in when an assertion asks for it.
#pragma once

#include <span>
#include <vector>

#include "model/schedule/program.hpp"

namespace streamproof {

// `count` entries of some table, from `first`.
struct IndexRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

struct Flow {
  struct Producer {
    enum class Kind : std::uint8_t {
      Zeros,
      Garbage,
      Term,      // named `operand`
      Sum,       // of the addends that sums[operand] names
      Received,  // the output of the transfer `operand`
    };
    Kind kind = Kind::Zeros;
    std::uint32_t operand = 0;
  };

  // `length` elements of a source, from its element `offset`.
  struct Window {
    std::int64_t length = 0;
    std::int64_t offset = 0;
    Producer source;
  };

  struct Assertion {
    CallId call = 0;
    IndexRange pieces;
  };

  explicit Flow(const Program& program);

  std::span<const IndexRange> addends_of(Producer sum) const {
    return {addends.data() + sums[sum.operand].first, sums[sum.operand].count};
  }
  std::span<const Window> of(IndexRange slice) const {
    return {pieces.data() + slice.first, slice.count};
  }

  std::vector<Window> pieces;
  std::vector<IndexRange> addends;  // each a run of pieces
  std::vector<IndexRange> sums;     // of addends; none for a sum that has become part of another
  std::vector<IndexRange> inputs;   // for each transfer
  std::vector<Assertion> assertions;
};

}  // namespace streamproof
