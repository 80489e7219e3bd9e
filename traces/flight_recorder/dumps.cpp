#include "traces/flight_recorder/dumps.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "support/text.hpp"
#include "traces/flight_recorder/assemble.hpp"
#include "traces/flight_recorder/data.hpp"
#include "traces/job_files.hpp"

namespace streamproof::traces {
namespace {

namespace fs = std::filesystem;

// `nccl_trace_rank_3` and `nccl_trace_rank_12` have one shape.
std::string name_shape(const std::string& path) {
  std::string name = fs::path(path).filename();
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

class DumpCollector {
 public:
  DumpCollector(const std::vector<std::string>& paths, const Limits& limits)
      : limits_(limits),
        stacks_(*symbols_),
        builder_(
            paths.front() + (paths.size() > 1 ? fmt::format(" and {} more", paths.size() - 1) : ""),
            Schedule::Origin::Dump, symbols_) {}

  HungJob read(const std::vector<std::string>& paths) && {
    for (const std::string& path : paths) add_path(path);
    account_for_the_rest(paths.front());
    number_ranks();
    return assemble_job(dumps_, stacks_, std::move(builder_), limits_);
  }

 private:
  struct Failure {
    InputError error;
    bool unsafe = false;
  };

  void add_path(const std::string& path) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw InputError({path}, "cannot read it: " + error.message());
    if (!fs::is_directory(status)) return add_file(path);
    const std::size_t before = dumps_.size();
    for (const std::string& file : files_in(path)) add_file(file);
    if (dumps_.size() > before) return;
    std::set<std::string> folders;  // of each node or rank
    for (const auto& entry : fs::directory_iterator(path, error)) {
      if (entry.is_directory(error)) folders.insert(entry.path());
    }
    for (const std::string& folder : folders) {
      for (const std::string& file : files_in(folder)) add_file(file);
    }
  }

  void add_file(const std::string& path) {
    std::error_code error;
    if (!seen_.insert(fs::weakly_canonical(path, error)).second) return;
    std::optional<Dump> dump;
    try {
      if (fs::is_regular_file(path, error)) dump = parse_dump(path, stacks_, limits_);
      if (!dump) failures_.push_back({InputError({path}, "it is not a Flight Recorder dump")});
    } catch (const UnsafePickle& refusal) {
      failures_.push_back({refusal, true});
    } catch (const InputError& failure) {
      failures_.push_back({failure});
    }
    if (!dump) return;
    entries_ += dump->entries.size();
    limits_.operations.enforce(entries_, path);
    dumps_.push_back(std::move(*dump));
  }

  void account_for_the_rest(const std::string& first_path) {
    std::set<std::string> shapes;
    for (const Dump& dump : dumps_) shapes.insert(name_shape(dump.path));
    std::size_t strays = 0;
    for (const Failure& failure : failures_) {
      const InputError& error = failure.error;
      const bool meant = dumps_.empty() || shapes.contains(name_shape(error.where().file));
      if (meant && failure.unsafe) throw error;
      if (meant) {
        const std::string help = error.help().empty() ? "" : "; " + error.help();
        builder_.add_caveat(
            {fmt::format("left out {}: {}{}", error.where().file, error.what(), help), true});
      } else {
        ++strays;
      }
    }
    if (dumps_.empty() && failures_.size() == 1) throw failures_.front().error;
    if (dumps_.empty()) {
      std::string message = "found no Flight Recorder dump";
      if (!failures_.empty()) message += "; " + builder_.schedule().caveats.front().text;
      throw InputError({first_path}, message,
                       "a hung job writes them with TORCH_NCCL_DUMP_ON_TIMEOUT=1 and "
                       "TORCH_NCCL_TRACE_BUFFER_SIZE=2000");
    }
    if (strays > 0) {
      builder_.add_caveat({"left out " + counted(strays, "other file")});
    }
  }

  void number_ranks() {
    std::vector<std::string> paths;
    paths.reserve(dumps_.size());
    for (const Dump& dump : dumps_) paths.push_back(dump.path);
    const std::vector<std::uint64_t> ranks = ranks_in_names(paths);
    const std::string help = "give one dump for each rank of one job, named like `trace_rank_3`";
    if (ranks.empty()) {
      throw InputError({builder_.schedule().name},
                       "the file names do not give each dump a rank of its own, and a dump does "
                       "not hold its rank",
                       help);
    }
    for (std::size_t d = 0; d < dumps_.size(); ++d) {
      if (ranks[d] >= limits_.ranks.value) limits_.ranks.refuse({dumps_[d].path});
      dumps_[d].rank = static_cast<RankId>(ranks[d]);
    }
    std::stable_sort(dumps_.begin(), dumps_.end(),
                     [](const Dump& a, const Dump& b) { return a.rank < b.rank; });
    const auto twice =
        std::adjacent_find(dumps_.begin(), dumps_.end(),
                           [](const Dump& a, const Dump& b) { return a.rank == b.rank; });
    if (twice != dumps_.end()) {
      throw InputError(
          {twice[1].path},
          fmt::format("this and {} are both dumps of rank {}", twice->path, twice->rank), help);
    }
  }

  const Limits& limits_;
  std::shared_ptr<Symbols> symbols_ = std::make_shared<Symbols>();
  StackTable stacks_;
  ScheduleBuilder builder_;
  std::vector<Dump> dumps_;
  std::vector<Failure> failures_;
  std::set<fs::path> seen_;
  std::uint64_t entries_ = 0;
};

}  // namespace

HungJob read_dumps(const std::vector<std::string>& paths, const Limits& limits) {
  return DumpCollector(paths, limits).read(paths);
}

}  // namespace streamproof::traces
