// What is wrong with one program, before it is known which ranks run it.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "checker/check/finding_key.hpp"

namespace streamproof {

struct RankFinding {
  CallId earlier = kNone;  // kNone for a finding about one call
  CallId later = 0;
  std::optional<MemoryRange> range;
  CallId free = kNone;
  BufferId reused_by = kNone;

  std::uint64_t count = 1;
  CallId counted = 0;  // the later call that `count` last rose for
};

class RankFindings {
 public:
  // It is told of every pair, and not only of the example that is kept.
  using Observer = std::function<void(const FindingKey&, const RankFinding&)>;

  explicit RankFindings(const Program& program, Observer observer = {})
      : program_(&program), observer_(std::move(observer)) {}

  // Later calls must come in order. The first of them is kept, with its nearest partner.
  void add(FindingKind kind, RankFinding finding) {
    const StatementId later = program_->calls[finding.later].statement;
    const StatementId earlier =
        finding.earlier == kNone ? later : program_->calls[finding.earlier].statement;
    if (observer_) observer_({kind, earlier, later}, finding);
    finding.counted = finding.later;
    const auto [place, fresh] = found_.try_emplace({kind, earlier, later}, finding);
    RankFinding& known = place->second;
    if (fresh) return;
    if (known.counted != finding.later) {
      known.counted = finding.later;
      ++known.count;
    } else if (known.count == 1 && finding.earlier > known.earlier) {
      known = finding;
    }
  }

  const std::map<FindingKey, RankFinding>& all() const { return found_; }
  bool has_error() const { return !found_.empty() && is_error(found_.begin()->first.kind); }

 private:
  const Program* program_;
  Observer observer_;
  std::map<FindingKey, RankFinding> found_;
};

// Asks for finer pairs. A later call is paired with the latest of each label, not of each
// statement.
struct PairWatch {
  RankFindings::Observer observer;
  // The label of each access: for races, and for uses after free.
  std::vector<std::uint32_t> races;
  std::vector<std::uint32_t> uses;
};

}  // namespace streamproof
