#include "replay/judge.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace streamproof::replay {
namespace {

CallId call_of(const Script& script, const LogSlot& seen) {
  return script.kernels[seen.kernel].call;
}

// The pieces that both forced operations touch, and whether one of them writes each.
std::map<PieceId, bool> common_pieces(const Forcing& forcing, const Script& script) {
  std::map<PieceId, bool> earlier;
  std::map<PieceId, bool> common;
  if (script.rank != forcing.rank || forcing.aim != Forcing::Aim::Invert) return common;
  for (const LogSlot& seen : script.slots) {
    if (seen.piece == kNone) continue;
    if (call_of(script, seen) == forcing.earlier) {
      earlier[seen.piece] |= seen.writes;
    } else if (call_of(script, seen) == forcing.later && earlier.contains(seen.piece)) {
      common[seen.piece] |= seen.writes || earlier[seen.piece];
    }
  }
  return common;
}

class LogComparison {
 public:
  LogComparison(const Forcing& forcing, const Script& script, const Log& reference,
                const Log& trial)
      : forcing_(forcing),
        script_(script),
        reference_(reference),
        trial_(trial),
        common_(common_pieces(forcing, script)) {}

  bool differs(std::size_t slot) const {
    const LogSlot& seen = script_.slots[slot];
    if (seen.piece == kNone || reference_[slot] == trial_[slot]) return false;
    const std::uint32_t ended = script_.kernels[seen.kernel].slot;
    return reference_[ended] != 0 && trial_[ended] != 0;
  }

  bool forced(std::size_t slot) const {
    const LogSlot& seen = script_.slots[slot];
    const CallId call = call_of(script_, seen);
    if (script_.rank != forcing_.rank || call == kNone) return false;
    if (forcing_.aim == Forcing::Aim::AfterFree) {
      return call == forcing_.earlier && trial_[slot] == kPoison;
    }
    const auto piece = common_.find(seen.piece);
    return (call == forcing_.earlier || call == forcing_.later) && piece != common_.end() &&
           (piece->second || forcing_.placement);
  }

  // Lowest for the origin of the damage. Further on, the right work has written wrong data.
  auto remoteness(std::size_t slot) const {
    return std::tuple(!forced(slot), writer_of(reference_[slot]) == writer_of(trial_[slot]),
                      call_of(script_, script_.slots[slot]));
  }

  // With the pieces after it that are wrong in the same way.
  WrongRange range_from(std::size_t slot) const {
    const LogSlot& seen = script_.slots[slot];
    WrongRange wrong{script_.rank, call_of(script_, seen), seen.reads,
                     seen.range,   reference_[slot],       trial_[slot]};
    for (++slot; slot < trial_.size() && differs(slot); ++slot) {
      const MemoryRange& next = script_.slots[slot].range;
      if (next.buffer != wrong.range.buffer || next.begin != wrong.range.end) break;
      if (reference_[slot] != wrong.expected || trial_[slot] != wrong.found) break;
      wrong.range.end = next.end;
    }
    return wrong;
  }

 private:
  const Forcing& forcing_;
  const Script& script_;
  const Log& reference_;
  const Log& trial_;
  std::map<PieceId, bool> common_;
};

std::vector<CallId> pending_calls(const Script& script, const Log& log) {
  std::vector<CallId> pending;
  for (std::size_t k = 1; k < script.kernels.size(); ++k) {
    const Kernel& pack = script.kernels[k - 1];
    const Kernel& unpack = script.kernels[k];
    if (pack.call != kNone && pack.call == unpack.call && log[pack.slot] > log[unpack.slot]) {
      pending.push_back(pack.call);
    }
  }
  return pending;
}

}  // namespace

std::optional<Corruption> find_damage(const Forcing& forcing, const Plan& plan,
                                      const RunLogs& reference, const RunLogs& trial) {
  Corruption damage;
  std::optional<std::tuple<bool, bool, CallId>> nearest;
  for (std::size_t s = 0; s < plan.scripts.size(); ++s) {
    const Script& script = plan.scripts[s];
    const LogComparison logs(forcing, script, reference[s], trial[s]);
    for (std::size_t slot = kControlSlots; slot < script.slots.size(); ++slot) {
      if (!logs.differs(slot)) continue;
      if (damage.ranks.empty() || damage.ranks.back() != script.rank) {
        damage.ranks.push_back(script.rank);
      }
      if (!nearest || logs.remoteness(slot) < *nearest) {
        nearest = logs.remoteness(slot);
        damage.first = logs.range_from(slot);
        damage.forced = logs.forced(slot);
      }
      if (!damage.lasting && call_of(script, script.slots[slot]) == kNone) {
        damage.lasting = logs.range_from(slot);
      }
    }
  }
  if (!nearest) return std::nullopt;
  return damage;
}

Overlap contact_of(const Forcing& forcing, const Plan& plan) {
  Overlap contact = Overlap::Apart;
  for (const Script& script : plan.scripts) {
    for (const auto& piece : common_pieces(forcing, script)) {
      contact = std::max(contact, piece.second ? Overlap::Conflict : Overlap::BothRead);
    }
  }
  return contact;
}

DelayState delay_state(const RunLogs& trace) {
  for (const Log& log : trace) {
    if (log[kDelaySlot] != 0) return static_cast<DelayState>(log[kDelaySlot]);
  }
  return DelayState::NotReached;
}

bool finished(const RunLogs& trace) {
  return std::all_of(trace.begin(), trace.end(),
                     [](const Log& log) { return log[kFinishedSlot] != 0; });
}

std::vector<StoppedRanks> find_standstills(const Schedule& run, const Plan& plan,
                                           const RunLogs& trace) {
  std::vector<StoppedRanks> standstills;
  std::map<std::tuple<std::uint32_t, bool, CallId, std::vector<CallId>>, std::size_t> known;
  for (std::size_t s = 0; s < plan.scripts.size(); ++s) {
    const Script& script = plan.scripts[s];
    const StoppedRanks own{{},
                           trace[s][kFinishedSlot] != 0,
                           static_cast<CallId>(trace[s][kHostSlot]),
                           pending_calls(script, trace[s])};
    const auto [entry, fresh] = known.try_emplace(
        {run.ranks[script.rank].program, own.finished, own.host, own.pending}, standstills.size());
    if (fresh) standstills.push_back(own);
    standstills[entry->second].ranks.push_back(script.rank);
  }
  return standstills;
}

}  // namespace streamproof::replay
