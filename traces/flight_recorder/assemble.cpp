#include "traces/flight_recorder/assemble.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "traces/empty_program.hpp"
#include "traces/flight_recorder/groups.hpp"

namespace streamproof::traces {
namespace {

constexpr std::string_view kDumpedStream = "unknown";  // a dump names no streams

class DumpProgramWriter {
 public:
  DumpProgramWriter(const Dump& dump, const std::vector<const Dump*>& dumps,
                    const StackTable& stacks, StatementId no_site)
      : dump_(dump),
        dumps_(dumps),
        stacks_(stacks),
        no_site_(no_site),
        kept_(dump.entries.size()),
        program_(empty_program(stacks.symbols(), kDumpedStream)) {}

  void join(const DumpedGroup& group, CommunicatorId id, NameId name) {
    const GroupWindow& window = group.windows.at(dump_.rank);
    if (std::binary_search(group.callers.begin(), group.callers.end(), dump_.rank)) {
      groups_[{group.name, group.backend}] = {&group, program_.groups.size()};
    }
    program_.groups.push_back({name, static_cast<std::uint32_t>(group.members.size())});
    rank_.communicators.push_back(id);
    rank_.earlier_collectives.push_back(window.first);
    rank_.cut_off = rank_.cut_off || window.stale;
    progress_.completed.push_back(window.completed);
    for (const std::uint32_t entry : window.entries) kept_[entry] = true;
  }

  // Returns how many unfinished messages have no known peer.
  std::uint64_t write(Schedule& schedule, HungJob& job) && {
    std::uint64_t unplaced = 0;
    bool in_batch = false;
    for (std::size_t e = 0; e < dump_.entries.size(); ++e) {
      const DumpEntry& entry = dump_.entries[e];
      const auto& [group, id] = groups_.at({entry.group, entry.backend});
      Transfer transfer = entry.transfer;
      transfer.group = id;
      in_batch = in_batch && entry.continues_batch;
      if (transfer.point_to_point()) {
        const bool over = entry.progress >= Progress::Retired;
        if (group->members_guessed || transfer.peer >= group->members.size()) {
          unplaced += over ? 0 : 1;
          continue;
        }
        transfer.peer = group->members[transfer.peer];
        // Messages have no number that both ends share. Unless both can be counted from the start,
        // only the unfinished ones line up.
        const Dump* peer = dumps_[transfer.peer];
        kept_[e] = !over || (dump_.from_start && peer != nullptr && peer->from_start);
      }
      if (kept_[e]) add(entry, transfer, std::exchange(in_batch, true));
    }
    rank_.program = static_cast<std::uint32_t>(schedule.programs.size());
    schedule.programs.push_back(std::make_shared<const Program>(std::move(program_)));
    schedule.ranks[dump_.rank] = std::move(rank_);
    job.ranks[dump_.rank] = std::move(progress_);
    return unplaced;
  }

 private:
  void add(const DumpEntry& entry, Transfer transfer, bool in_batch) {
    const std::vector<StatementId>& sites = stacks_.sites(entry.stack);
    transfer.statement = sites.empty() ? no_site_ : sites.front();
    if (!in_batch) {
      Call& call = program_.calls.emplace_back();
      call.kind = CallKind::Communication;
      call.opaque = true;
      call.stream = kDefaultStream;
      call.name = call.pattern = entry.name;
      call.statement = transfer.statement;
      call.frame = frame_of(entry.stack);
      call.operand = static_cast<std::uint32_t>(program_.transfers.size());
    }
    program_.calls.back().batch = in_batch;
    ++program_.calls.back().count;
    transfer.call = static_cast<CallId>(program_.calls.size() - 1);
    program_.transfers.push_back(transfer);
    progress_.transfers.push_back(entry.progress);
  }

  FrameId frame_of(std::uint32_t stack) {
    const auto [known, added] = frames_.try_emplace(stack, kNone);
    const std::vector<StatementId>& sites = stacks_.sites(stack);
    for (std::size_t i = sites.size(); added && i > 1; --i) {
      const NameId entered = stacks_.symbols().statement(sites[i - 2]).function;
      program_.frames.push_back({Frame::Kind::Function, known->second, sites[i - 1], entered});
      known->second = static_cast<FrameId>(program_.frames.size() - 1);
    }
    return known->second;
  }

  const Dump& dump_;
  const std::vector<const Dump*>& dumps_;
  const StackTable& stacks_;
  StatementId no_site_;
  std::map<std::pair<NameId, NameId>, std::pair<const DumpedGroup*, GroupId>> groups_;
  std::map<std::uint32_t, FrameId> frames_;
  std::vector<bool> kept_;
  Program program_;
  Rank rank_;
  RankProgress progress_;
};

std::vector<const Dump*> dumps_by_rank(const std::vector<Dump>& dumps) {
  RankId last = dumps.back().rank;
  for (const Dump& dump : dumps) {
    for (const auto& [name, group] : dump.groups) {
      for (const RankId rank : group.members) last = std::max(last, rank);
    }
  }
  std::vector<const Dump*> by_rank(last + 1);
  for (const Dump& dump : dumps) by_rank[dump.rank] = &dump;
  return by_rank;
}

std::string group_title(const DumpedGroup& group, const Symbols& symbols) {
  const std::string_view description = symbols.name(group.description);
  if (description.empty() || description == "undefined") {
    return std::string(symbols.name(group.name));
  }
  return fmt::format("{} ({})", symbols.name(group.name), description);
}

// Such a call may have timed out for want of a rank that nothing names.
bool ends_on_unlisted_group(const Schedule& schedule, const HungJob& job) {
  for (RankId rank = 0; rank < schedule.ranks.size(); ++rank) {
    const std::vector<Transfer>& transfers = schedule.program_of(rank).transfers;
    if (!transfers.empty() && job.ranks[rank].transfers.back() != Progress::Completed &&
        job.unlisted[schedule.ranks[rank].communicators[transfers.back().group]]) {
      return true;
    }
  }
  return false;
}

void note_alignments(const HungJob& job, Schedule& schedule) {
  for (const Alignment alignment : {Alignment::Assumed, Alignment::Unknown}) {
    const auto first = std::find(job.alignments.begin(), job.alignments.end(), alignment);
    if (first == job.alignments.end()) continue;
    const auto others = std::count(first + 1, job.alignments.end(), alignment);
    const bool unknown = alignment == Alignment::Unknown;
    schedule.caveats.push_back(
        {fmt::format(
             "older PyTorch counts sends and receives in `collective_seq_id`, and the dumps "
             "lack the first calls: on group {}{}, which calls are one collective {}",
             schedule.symbols->name(schedule.communicators[first - job.alignments.begin()].name),
             others > 0 ? fmt::format(" and {} more", others) : "",
             unknown ? "cannot be known" : "is inferred"),
         unknown});
  }
}

}  // namespace

HungJob assemble_job(const std::vector<Dump>& dumps, const StackTable& stacks, Schedule schedule,
                     const Limits& limits) {
  Symbols& symbols = stacks.symbols();
  const std::vector<const Dump*> by_rank = dumps_by_rank(dumps);
  const std::vector<DumpedGroup> groups = find_groups(by_rank, symbols, limits.memory_bytes);
  HungJob job;
  job.ranks.resize(by_rank.size());
  schedule.ranks.assign(by_rank.size(), Rank{.absent = true});
  if (dumps.size() < by_rank.size()) {
    schedule.programs.push_back(
        std::make_shared<const Program>(empty_program(symbols, kDumpedStream)));
  }

  std::vector<std::vector<CommunicatorId>> groups_of(by_rank.size());
  for (const DumpedGroup& group : groups) {
    for (const RankId rank : group.members) groups_of[rank].push_back(job.sequence_numbers.size());
    schedule.communicators.push_back({symbols.intern(group_title(group, symbols)), group.members});
    job.sequence_numbers.push_back(group.sequence_numbers);
    job.unlisted.push_back(group.members_guessed);
    job.alignments.push_back(group.alignment);
  }
  std::uint64_t unplaced = 0;
  for (const Dump& dump : dumps) {
    DumpProgramWriter writer(dump, by_rank, stacks, symbols.add({symbols.intern(dump.path)}));
    for (const CommunicatorId id : groups_of[dump.rank]) {
      writer.join(groups[id], id, schedule.communicators[id].name);
    }
    unplaced += std::move(writer).write(schedule, job);
    if (dump.unrecorded) job.unrecorded.push_back(dump.rank);
  }

  if (const auto guessed = std::count(job.unlisted.begin(), job.unlisted.end(), true)) {
    schedule.caveats.push_back(
        {fmt::format("the dumps do not list the members of {} of {} groups: a rank that made no "
                     "call on one is not seen to be missing",
                     guessed, groups.size()),
         ends_on_unlisted_group(schedule, job)});
  }
  if (unplaced > 0) {
    schedule.caveats.push_back(
        {fmt::format("unfinished sends and receives without a known peer: {}", unplaced), true});
  }
  if (std::all_of(dumps.begin(), dumps.end(), [](const Dump& d) { return d.entries.empty(); })) {
    schedule.caveats.push_back(
        {"no dump has an entry: either the recorder was off, which "
         "TORCH_NCCL_TRACE_BUFFER_SIZE=2000 turns on, or no call was kept",
         true});
  }
  note_alignments(job, schedule);
  job.schedule = std::make_shared<const Schedule>(std::move(schedule));
  return job;
}

}  // namespace streamproof::traces
