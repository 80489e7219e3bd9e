// What memory holds in the reference run, worked out across ranks only as far as it is asked for.
#pragma once

#include <memory>

#include "checker/check/sums/terms.hpp"
#include "model/order/matching.hpp"

namespace streamproof {

// The run must have no race and no hang, so that nothing depends on itself.
class SumEvaluator {
 public:
  SumEvaluator(const Schedule& schedule, const Matching& matching, TermTable& terms);

  const Flow& flow(RankId rank) { return *values(rank).flow; }
  // Writes to `into` what these pieces of a representative's flow hold.
  void evaluate(RankId rank, IndexRange pieces, Segments& into);

  // Whether members of one symmetry class received different parts of something. Then the values
  // are wrong, and must be worked out again for each rank.
  bool classes_differ() const { return classes_differ_; }

 private:
  // What is known of one symmetry class.
  struct ClassValues {
    RankId representative = 0;
    RankMultisets::Id members = 0;
    const Flow* flow = nullptr;  // null until something is asked of it
    const Transfer* transfers = nullptr;
    // The segments that each transfer received, and of each sum. Empty until worked out.
    std::vector<IndexRange> received;
    std::vector<IndexRange> sums;

    IndexRange& memo(Flow::Producer source) {
      return (source.kind == Flow::Producer::Kind::Sum ? sums : received)[source.operand];
    }
  };
  struct Node {
    ClassValues* values;
    Flow::Producer source;
  };

  ClassValues& values(RankId rank) {
    ClassValues& found = classes_[matching_->symmetry().class_of(rank)];
    if (found.flow == nullptr) trace_flow(found);
    return found;
  }
  void trace_flow(ClassValues& values);
  void require(ClassValues& values, IndexRange pieces);
  bool require_operands(Node node);
  void gather(ClassValues& values, IndexRange pieces, Segments& into);
  IndexRange add_up(ClassValues& values, std::span<const IndexRange> addends);
  IndexRange receive(ClassValues& values, TransferId id);
  IndexRange own_share(RankId rank, const Transfer& transfer, const MatchSet& match_set,
                       IndexRange whole);
  IndexRange reduce(const MatchSet& match_set);
  IndexRange concatenate(const MatchSet& match_set);
  void input_of(ClassValues& values, TransferId transfer, RankMultisets::Id holders,
                Segments& into);
  std::int64_t own_part(RankId rank, const MatchSet& match_set);
  IndexRange store(const Segments& segments);
  std::span<const Segment> stored(IndexRange slice) const {
    return {segments_.data() + slice.first, slice.count};
  }

  const Schedule* schedule_;
  const Matching* matching_;
  TermTable* terms_;
  std::vector<std::unique_ptr<Flow>> flows_;  // for each program
  std::vector<ClassValues> classes_;          // for each symmetry class
  Segments segments_;
  std::vector<IndexRange> match_sets_;
  // Each member's place in the communicators that have scattered something.
  std::unordered_map<CommunicatorId, std::unordered_map<RankId, std::int64_t>> places_;
  std::vector<Node> wanted_;  // chains of sums are too long for the call stack
  // Room to work in, kept so that no value costs an allocation.
  Segments whole_;
  Segments part_;
  Segments total_;
  std::vector<Segments> partial_sums_;
  std::vector<TransferId> transfer_of_;  // for each rank, in the match set at hand
  bool classes_differ_ = false;
};

}  // namespace streamproof
