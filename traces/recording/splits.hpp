// Compares what each rank of an all-to-all sends to a peer with what that peer expects.
#pragma once

#include <map>
#include <vector>

#include "model/schedule/schedule.hpp"

namespace streamproof::traces {

// The totals of ranks may differ, so a Schedule has no count for such a call. Where two ranks
// disagree, a second reading gives them their two counts, and the checker finds the mismatch.
class AllToAllSplits {
 public:
  using Call = std::pair<CommunicatorId, std::uint32_t>;  // which of its all-to-alls

  struct Splits {
    RankId rank = 0;
    // For each member; or one count for all; or none, if they are not known.
    std::vector<std::int64_t> sent;
    std::vector<std::int64_t> received;
  };

  // `place` is the rank's among the members.
  void add(Call call, std::size_t place, Splits splits, Transfer& transfer,
           std::vector<Caveat>& caveats);
  bool compare();  // once all ranks are read; false if any disagree

 private:
  struct Disagreement {
    RankId sender, receiver;
    std::int64_t sent, expected;
  };

  std::map<Call, std::map<std::size_t, Splits>> calls_;
  std::map<Call, Disagreement> disagreements_;
};

}  // namespace streamproof::traces
