// The terms that memory holds in one run, worked out on demand by following its stamps back.
#pragma once

#include <memory>
#include <unordered_map>

#include "checker/budget.hpp"
#include "checker/machine/exchanges.hpp"
#include "checker/machine/stamps.hpp"
#include "checker/machine/terms.hpp"

namespace streamproof::explorer {

// A run of equal elements. It begins where the one before it ends, and the first at zero.
struct ValueRun {
  std::int64_t end = 0;  // in bytes
  std::shared_ptr<const Terms> terms;
};
using ValueRuns = std::vector<ValueRun>;

// Calls `visit(begin, end, piece_of_a, piece_of_b)` for each run in which neither changes.
template <class Visit>
void for_each_overlap(const ValueRuns& a, const ValueRuns& b, Visit visit) {
  std::int64_t begin = 0;
  for (auto x = a.begin(), y = b.begin(); x != a.end() && y != b.end();) {
    const std::int64_t end = std::min(x->end, y->end);
    visit(begin, end, *x, *y);
    begin = end;
    if (x->end == end) ++x;
    if (y->end == end) ++y;
  }
}

CallId call_of_access(const Program& program, std::uint32_t access);

// The exchanges must be those of every rank, not of classes, and the stamps must stay as they are.
class Values {
 public:
  Values(const Exchanges& exchanges, const Stamps& stamps, Budget& budget)
      : exchanges_(exchanges), stamps_(stamps), budget_(budget) {}

  const ValueRuns& found(RankId rank, std::uint32_t access);
  ValueRuns held(RankId rank, std::size_t cell);  // at the end of the run

 private:
  struct Node {
    enum class Kind : std::uint8_t { Found, Left, Pool };  // by an access; all that ranks gave

    Kind kind = Kind::Found;
    RankId rank = 0;
    std::uint32_t index = 0;  // an access, or an exchange

    std::uint64_t key() const {
      return (std::uint64_t{rank} << 34) + (std::uint64_t{index} << 2) + static_cast<int>(kind);
    }
  };

  const ValueRuns& evaluate(Node root);
  std::vector<Node> sources(Node node) const;
  ValueRuns compute(Node node) const;
  ValueRuns content(RankId rank, const MemoryRange& cell, Stamp stamp) const;
  ValueRuns left_by(RankId rank, std::uint32_t access) const;
  ValueRuns pooled(const Exchange& exchange) const;
  ValueRuns received(const ExchangeSide& side) const;
  const ExchangeSide* party_writing(RankId rank, CallId call, std::uint32_t access) const;
  const ValueRuns& known(Node node) const;

  const Exchanges& exchanges_;
  const Stamps& stamps_;
  Budget& budget_;
  std::unordered_map<std::uint64_t, ValueRuns> values_;  // empty while its sources are worked out
};

}  // namespace streamproof::explorer
