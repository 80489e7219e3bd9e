// The parts of a schedule in a user's words, for every kind of report. Nothing here is escaped.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "api/streamproof.hpp"
#include "support/quantities.hpp"
#include "support/text.hpp"

namespace streamproof {

struct OperationView {
  std::string name;
  std::string stream;
  SourceLocation site;
  std::vector<SourceLocation> callers;  // innermost first
  std::vector<std::string> loops;       // outermost first: `step=0`, `b=2`
};

// `zero2.yaml:15`, or `line 15` where the reader has that file in mind. A trace has no lines.
std::string file_and_line(std::string_view file, std::uint32_t line);
std::string file_and_line(std::string_view file, std::uint32_t line, std::string_view current_file);

SourceLocation describe_site(const Schedule& run, StatementId statement);
const std::string& shown_file(const SourceLocation& site);  // a library's from its package on
const SourceLocation& own_site(const OperationView& view);  // the innermost in the user's own code
// Python comes from many files, so there each place names its own.
std::string describe_location(const Schedule& run, const SourceLocation& site,
                              std::string_view current_file);
std::string describe_iteration(const Schedule& run, const Frame& loop);  // `b=2`
OperationView describe(const Schedule& run, const Operation& op);
DiagnosticPlace describe_place(const Schedule& run, const Operation& op, std::string role);

// The first element that the range touches, and one past the last.
std::pair<std::int64_t, std::int64_t> element_range(const Schedule& run, RankId rank,
                                                    const MemoryRange& range);

std::string buffer_name(const Schedule& run, RankId rank, BufferId buffer);          // `ipg[0]`
std::string range_name(const Schedule& run, RankId rank, const MemoryRange& range);  // `shard[0:8]`
std::string describe_transfer(const Schedule& run,
                              const Transfer& transfer);                  // `all_reduce of 8 f32`
std::string describe_transfer(const Schedule& run, const Operation& op);  // which names one

// The ranks that made choices, together where they made the same, with a program that holds them.
std::vector<std::pair<std::vector<RankId>, const Program*>> ranks_by_choices(const Schedule& run);
std::string choice_value(const Schedule& run, const Choice& choice);

// For a call in a Flight Recorder dump.
std::string_view dumped_group_name(const HungJob& job, const Operation& op);

// `all_reduce of 8 f32, collective 12 of group 0 (default_pg)`
std::string describe_dumped_call(const HungJob& job, const Operation& op);

}  // namespace streamproof
