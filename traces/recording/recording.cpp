#include "traces/recording/recording.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include <fmt/core.h>

#include "model/schedule/program_pool.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "traces/recording/rank.hpp"

namespace streamproof::traces {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRecordingFormat = "streamproof-recording";
constexpr std::int64_t kRecordingVersion = 1;
constexpr Nanoseconds kNominalLaunch = 5'000;

// Shorter names first, which puts them in the order of their ranks.
std::vector<fs::path> rank_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename().string();
    if (name.starts_with("rank-") && name.ends_with(".jsonl")) files.push_back(at->path());
  }
  std::sort(files.begin(), files.end(), [](const fs::path& a, const fs::path& b) {
    return std::pair(a.native().size(), a) < std::pair(b.native().size(), b);
  });
  return files;
}

bool has_recording_header(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return false;  // a pipe can be read only once
  std::array<char, 256> start{};
  std::ifstream(path, std::ios::binary).getline(start.data(), start.size());
  const std::string_view line(start.data());
  return line.find('{') < 8 && line.find(fmt::format("\"{}\"", kRecordingFormat)) != line.npos;
}

std::string last_bytes_of(const fs::path& path, std::size_t count) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file ? static_cast<std::streamoff>(file.tellg()) : 0;
  std::string tail(std::min(count, static_cast<std::size_t>(size)), '\0');
  file.seekg(size - static_cast<std::streamoff>(tail.size()));
  file.read(tail.data(), static_cast<std::streamsize>(tail.size()));
  return tail;
}

class RecordingReader {
 public:
  RecordingReader(const std::string& path, const Limits& limits)
      : tables_{limits},
        builder_(path, Schedule::Origin::Recording, tables_.symbols, kNominalLaunch) {}

  void read_file(const std::string& path) {
    RecordingLines lines(path);
    if (!lines.next()) return;  // it was cut off before its header, and so counts as missing
    const RankId rank = read_header(lines);
    RecordedRank recorded = read_recorded_rank(lines, rank, tables_, builder_);
    const bool cut_off = !recorded.ended || recorded.exit_code != 0;
    builder_.set_rank(rank,
                      {.communicators = std::move(recorded.communicators), .cut_off = cut_off},
                      pool_.intern(std::move(recorded.program)));
    tables_.kept_calls = pool_.calls();
    if (cut_off) cut_off_[recorded.exit_code.value_or(0)].push_back(rank);
    for (Caveat& caveat : recorded.caveats) builder_.add_caveat(std::move(caveat));
  }

  Schedule finish(const std::string& path) {
    if (tables_.ranks == 0) {
      throw InputError({path}, "the recording is empty", "record it again");
    }
    note_unfinished_ranks();
    return std::move(builder_).finish();
  }

 private:
  RankId read_header(const RecordingLines& lines) {
    if (lines.header_text("format") != kRecordingFormat) {
      lines.fail("this is not the header of a recording");
    }
    const std::int64_t version = lines.header_integer("version", 1, INT32_MAX);
    if (version > kRecordingVersion) {
      lines.fail(fmt::format("the recording is of version {}, and this program reads up to {}",
                             version, kRecordingVersion),
                 "use a newer streamproof, or record it again with this one");
    }
    const auto ranks = static_cast<std::uint64_t>(lines.header_integer("ranks", 1, INT64_MAX));
    if (ranks > tables_.limits.ranks.value) tables_.limits.ranks.refuse(lines.where());
    if (tables_.ranks == 0) {
      tables_.ranks = static_cast<RankId>(ranks);
      builder_.set_rank_count(tables_.ranks);
    }
    const std::string mixed = "the folder holds files of two recordings: record it again";
    if (ranks != tables_.ranks) {
      lines.fail(fmt::format("this file is of {} ranks, and others of {}", ranks, tables_.ranks),
                 mixed);
    }
    const auto rank = static_cast<RankId>(lines.header_integer("rank", 0, tables_.ranks - 1));
    if (!builder_.schedule().ranks[rank].absent) {
      lines.fail(fmt::format("another file is of rank {} too", rank), mixed);
    }
    return rank;
  }

  void note_unfinished_ranks() {
    for (auto& [exit_code, ranks] : cut_off_) {
      std::sort(ranks.begin(), ranks.end());
      const std::string why =
          exit_code == 0 ? "" : fmt::format(" (the script failed with exit code {})", exit_code);
      builder_.add_caveat(
          {fmt::format("the recording of {} is cut off{}", describe_ranks(ranks), why), true});
    }
    std::vector<RankId> absent;
    for (RankId rank = 0; rank < tables_.ranks; ++rank) {
      if (builder_.schedule().ranks[rank].absent) absent.push_back(rank);
    }
    if (absent.empty()) return;
    builder_.add_caveat(
        {fmt::format("the recording of {} is missing", describe_ranks(absent)), true});
  }

  RecordingTables tables_;
  ScheduleBuilder builder_;
  ProgramPool pool_;
  std::map<std::int64_t, std::vector<RankId>> cut_off_;  // by exit code
};

}  // namespace

bool is_recording(const std::string& path) {
  const std::vector<fs::path> files = rank_files_in(path);
  return has_recording_header(path) ||
         std::any_of(files.begin(), files.end(), has_recording_header);
}

Schedule read_recording(const std::string& path, const Limits& limits) {
  RecordingReader reader(path, limits);
  std::error_code error;
  if (!fs::is_directory(path, error)) reader.read_file(path);
  for (const fs::path& file : rank_files_in(path)) reader.read_file(file.string());
  return reader.finish(path);
}

void remove_recording(const fs::path& folder) {
  for (const fs::path& file : rank_files_in(folder)) {
    std::error_code error;
    if (fs::file_size(file, error) != 0 && !has_recording_header(file)) {
      throw InputError({file.string()}, "this is not part of a recording, and is in the way",
                       "record into another folder");
    }
  }
  for (const fs::path& file : rank_files_in(folder)) {
    std::error_code error;
    fs::remove(file, error);
    if (error) throw InputError({file.string()}, "cannot replace it: " + error.message());
  }
}

RankState append_exit(const fs::path& folder, RankId rank, RankId ranks, int exit_code) {
  const fs::path path = folder / fmt::format("rank-{}.jsonl", rank);
  constexpr std::string_view kEnd = "\n[\"end\"]\n";
  const std::string tail = last_bytes_of(path, kEnd.size());
  if (!tail.empty() && !tail.ends_with('\n')) return RankState::CutOff;

  std::string lines;
  if (tail.empty()) {
    lines = fmt::format("{{\"format\":\"{}\",\"version\":{},\"rank\":{},\"ranks\":{}}}\n",
                        kRecordingFormat, kRecordingVersion, rank, ranks);
  }
  append_file(path.string(), lines + fmt::format("[\"exit\",{}]\n", exit_code));
  if (tail.empty()) return RankState::NeverStarted;
  return tail == kEnd ? RankState::Ended : RankState::CutOff;
}

}  // namespace streamproof::traces
