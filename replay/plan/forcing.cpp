#include "replay/plan/forcing.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "model/order/reuse.hpp"

namespace streamproof::replay {
namespace {

Forcing::Aim aim_of(const Finding& finding) {
  if (is_hang(finding.kind)) return Forcing::Aim::Hang;
  if (!is_memory_fault(finding.kind) || finding.ops.empty()) return Forcing::Aim::Unforceable;
  const bool alone = finding.ops.front().call == finding.ops.back().call;
  return alone ? Forcing::Aim::AfterFree : Forcing::Aim::Invert;
}

// The call's access to the buffer: one that writes, if there is one.
const Access* access_to(const Program& program, CallId call, BufferId buffer) {
  const Access* best = nullptr;
  for (const Access& access : program.accesses_of(call)) {
    if (access.buffer == buffer && (!best || (access.writes() && !best->writes()))) best = &access;
  }
  return best;
}

// The allocator gives a block only to a later allocation of the stream that owns it.
bool may_reuse(const Program& program, BufferId freed, BufferId later) {
  const CallId first = program.buffers[freed].allocation;
  const CallId second = program.buffers[later].allocation;
  if (first == kNone || second == kNone || first >= second) return false;
  if (program.owner_of(freed) != program.owner_of(later)) return false;
  return release_of(program, freed) < second;
}

// Blocks split and merge, so any offset may occur. This one makes the two accesses meet.
std::optional<BlockOverlay> place(const Forcing& forcing, BufferId freed, BufferId later) {
  const Program& program = forcing.run->program_of(forcing.rank);
  const Access* old = access_to(program, forcing.earlier, freed);
  const Access* fresh = access_to(program, forcing.later, later);
  if (!old || !fresh || !may_reuse(program, freed, later)) return std::nullopt;
  const bool meet = old->begin < fresh->end && fresh->begin < old->end;
  return BlockOverlay{freed, later, meet ? 0 : old->begin - fresh->begin};
}

struct NamedWork {
  std::string_view name;
  std::size_t occurrence = 0;  // from 0
};

NamedWork name_work(const Schedule& run, RankId rank, CallId call) {
  const std::vector<Call>& calls = run.program_of(rank).calls;
  const auto before = std::count_if(calls.begin(), calls.begin() + call, [&](const Call& other) {
    return other.is_work() && other.name == calls[call].name;
  });
  return {run.text(calls[call].name), static_cast<std::size_t>(before)};
}

CallId find_work(const Schedule& run, RankId rank, NamedWork work) {
  if (rank >= run.ranks.size()) return kNone;
  const std::vector<Call>& calls = run.program_of(rank).calls;
  for (CallId c = 0; c < calls.size(); ++c) {
    if (calls[c].is_work() && run.text(calls[c].name) == work.name && work.occurrence-- == 0) {
      return c;
    }
  }
  return kNone;
}

// The blocks that `call` touches in `to`. First comes the one that stands where `block` stood among
// the accesses of `original`, then those of its name.
std::vector<BufferId> blocks_like(const Forcing& from, CallId original, BufferId block,
                                  const Forcing& to, CallId call) {
  const Program& source = from.run->program_of(from.rank);
  const Program& target = to.run->program_of(to.rank);
  const auto old = source.accesses_of(original);
  const auto now = target.accesses_of(call);
  std::multimap<int, BufferId, std::greater<>> ranked;
  for (std::size_t i = 0; i < now.size(); ++i) {
    const Buffer& buffer = target.buffers[now[i].buffer];
    if (buffer.allocation == kNone) continue;
    const bool named = to.run->text(buffer.name) == from.run->text(source.buffers[block].name);
    const bool placed = i < old.size() && old[i].buffer == block;
    ranked.emplace((placed ? 2 : 0) + (named ? 1 : 0), now[i].buffer);
  }
  std::vector<BufferId> blocks;
  for (const auto& entry : ranked) blocks.push_back(entry.second);
  return blocks;
}

std::optional<BlockOverlay> place_like(const Forcing& from, const BlockOverlay& was,
                                       const Forcing& to) {
  const std::vector<BufferId> laters = blocks_like(from, from.later, was.later, to, to.later);
  for (const BufferId freed : blocks_like(from, from.earlier, was.freed, to, to.earlier)) {
    for (const BufferId later : laters) {
      if (const auto placement = place(to, freed, later)) return placement;
    }
  }
  return std::nullopt;
}

}  // namespace

Forcing forcing_of(const Finding& finding) {
  Forcing forcing{aim_of(finding), finding.run, finding.rank};
  if (forcing.aim != Forcing::Aim::Invert && forcing.aim != Forcing::Aim::AfterFree) return forcing;
  forcing.rank = finding.ops.front().rank;
  forcing.earlier = finding.ops.front().call;
  if (forcing.aim == Forcing::Aim::AfterFree) return forcing;
  forcing.later = finding.ops.back().call;
  if (finding.range && finding.reused_by != kNone) {
    forcing.placement = place(forcing, finding.range->buffer, finding.reused_by);
  }
  return forcing;
}

Forcing carry_over(const Finding& finding, std::shared_ptr<const Schedule> other) {
  const Forcing from = forcing_of(finding);
  Forcing to{from.aim, std::move(other), from.rank};
  to.carried = true;
  if (to.rank >= to.run->ranks.size() && to.aim != Forcing::Aim::Invert) to.rank = 0;
  if (from.aim != Forcing::Aim::Invert) return to;

  const auto find = [&](CallId call) {
    const NamedWork work = name_work(*from.run, from.rank, call);
    const CallId found = find_work(*to.run, to.rank, work);
    if (found == kNone && to.missing.empty()) {
      to.missing =
          fmt::format("{} (occurrence {}) on rank {}", work.name, work.occurrence + 1, to.rank);
    }
    return found;
  };
  to.earlier = find(from.earlier);
  to.later = find(from.later);
  if (!to.missing.empty()) {
    to.aim = Forcing::Aim::Missing;
    return to;
  }
  if (from.placement) to.placement = place_like(from, *from.placement, to);
  if (to.later < to.earlier) std::swap(to.earlier, to.later);
  return to;
}

spec::Chooser reuse_choices(std::shared_ptr<const Schedule> run) {
  // Each kind of choice keeps its own place, so that a fix which adds a query shifts no shuffle.
  using ChoiceKey = std::pair<RankId, Choice::Kind>;
  const auto places = std::make_shared<std::map<ChoiceKey, std::size_t>>();
  return [run = std::move(run), places](RankId rank, std::size_t, const spec::Question& question) {
    if (rank >= run->ranks.size()) return 0U;
    const std::vector<Choice>& made = run->program_of(rank).choices;
    // A shared choice is asked once for all ranks, so its place counts such choices.
    std::size_t& place = (*places)[{question.shared ? kNone : rank, question.kind}];
    std::size_t skip = question.shared ? place++ : 0;
    for (std::size_t i = question.shared ? 0 : place; i < made.size(); ++i) {
      if (made[i].kind != question.kind || made[i].shared != question.shared) continue;
      if (skip-- > 0) continue;
      if (!question.shared) place = i + 1;
      return made[i].outcome < question.outcomes ? made[i].outcome : 0U;
    }
    return 0U;
  };
}

}  // namespace streamproof::replay
