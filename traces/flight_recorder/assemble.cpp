#include "traces/flight_recorder/assemble.hpp"

#include <algorithm>

#include <fmt/core.h>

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
    ProgramBuilder(program_).add_group({name, static_cast<std::uint32_t>(group.members.size())});
    rank_.communicators.push_back(id);
    rank_.earlier_collectives.push_back(window.first);
    rank_.cut_off = rank_.cut_off || window.stale;
    progress_.completed.push_back(window.completed);
    for (const std::uint32_t entry : window.entries) kept_[entry] = true;
  }

  // Returns how many unfinished messages have no known peer.
  std::uint64_t write(ScheduleBuilder& builder, HungJob& job) && {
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
    builder.set_rank(dump_.rank, std::move(rank_),
                     std::make_shared<const Program>(std::move(program_)));
    job.ranks[dump_.rank] = std::move(progress_);
    return unplaced;
  }

 private:
  void add(const DumpEntry& entry, Transfer transfer, bool in_batch) {
    const std::vector<StatementId>& sites = stacks_.sites(entry.stack);
    transfer.statement = sites.empty() ? no_site_ : sites.front();
    ProgramBuilder builder(
        program_, {transfer.statement, in_batch ? kNone : frame_of(entry.stack), entry.name});
    if (!in_batch)
      builder.work(CallKind::Communication, program_.default_stream(0), 0).opaque = true;
    program_.calls.back().batch = in_batch;
    builder.add_transfer(transfer);
    progress_.transfers.push_back(entry.progress);
  }

  FrameId frame_of(std::uint32_t stack) {
    const auto [known, added] = frames_.try_emplace(stack, kNone);
    const std::vector<StatementId>& sites = stacks_.sites(stack);
    for (std::size_t i = sites.size(); added && i > 1; --i) {
      const NameId entered = stacks_.symbols().statement(sites[i - 2]).function;
      known->second = ProgramBuilder(program_).add_frame(
          {Frame::Kind::Function, known->second, sites[i - 1], entered});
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
    if (schedule.ranks[rank].absent) continue;
    const std::vector<Transfer>& transfers = schedule.program_of(rank).transfers;
    if (!transfers.empty() && job.ranks[rank].transfers.back() != Progress::Completed &&
        job.unlisted[schedule.ranks[rank].communicators[transfers.back().group]]) {
      return true;
    }
  }
  return false;
}

void note_alignments(const HungJob& job, ScheduleBuilder& builder) {
  const Schedule& schedule = builder.schedule();
  for (const Alignment alignment : {Alignment::Assumed, Alignment::Unknown}) {
    const auto first = std::find(job.alignments.begin(), job.alignments.end(), alignment);
    if (first == job.alignments.end()) continue;
    const auto others = std::count(first + 1, job.alignments.end(), alignment);
    const bool unknown = alignment == Alignment::Unknown;
    builder.add_caveat(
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

HungJob assemble_job(const std::vector<Dump>& dumps, const StackTable& stacks,
                     ScheduleBuilder builder, const Limits& limits) {
  Symbols& symbols = stacks.symbols();
  const std::vector<const Dump*> by_rank = dumps_by_rank(dumps);
  const std::vector<DumpedGroup> groups = find_groups(by_rank, symbols, limits.memory_bytes);
  HungJob job;
  job.ranks.resize(by_rank.size());
  builder.set_rank_count(by_rank.size());

  std::vector<std::vector<CommunicatorId>> groups_of(by_rank.size());
  for (const DumpedGroup& group : groups) {
    for (const RankId rank : group.members) groups_of[rank].push_back(job.sequence_numbers.size());
    builder.add_communicator({symbols.intern(group_title(group, symbols)), group.members});
    job.sequence_numbers.push_back(group.sequence_numbers);
    job.unlisted.push_back(group.members_guessed);
    job.alignments.push_back(group.alignment);
  }
  std::uint64_t unplaced = 0;
  for (const Dump& dump : dumps) {
    DumpProgramWriter writer(dump, by_rank, stacks, symbols.add({symbols.intern(dump.path)}));
    for (const CommunicatorId id : groups_of[dump.rank]) {
      writer.join(groups[id], id, builder.schedule().communicators[id].name);
    }
    unplaced += std::move(writer).write(builder, job);
    if (dump.unrecorded) job.unrecorded.push_back(dump.rank);
  }

  if (const auto guessed = std::count(job.unlisted.begin(), job.unlisted.end(), true)) {
    builder.add_caveat(
        {fmt::format("the dumps do not list the members of {} of {} groups: a rank that made no "
                     "call on one is not seen to be missing",
                     guessed, groups.size()),
         ends_on_unlisted_group(builder.schedule(), job)});
  }
  if (unplaced > 0) {
    builder.add_caveat(
        {fmt::format("unfinished sends and receives without a known peer: {}", unplaced), true});
  }
  if (std::all_of(dumps.begin(), dumps.end(), [](const Dump& d) { return d.entries.empty(); })) {
    builder.add_caveat(
        {"no dump has an entry: either the recorder was off, which "
         "TORCH_NCCL_TRACE_BUFFER_SIZE=2000 turns on, or no call was kept",
         true});
  }
  note_alignments(job, builder);
  job.schedule = std::make_shared<const Schedule>(std::move(builder).finish());
  return job;
}

}  // namespace streamproof::traces
