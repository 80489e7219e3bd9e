#include "recorder/job/staging.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include "support/cleanup.hpp"
#include "support/files.hpp"
#include "traces/recording/recording.hpp"

namespace streamproof::recorder {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStagingPrefix = ".recording-";

// Not valid if somebody else has it. A file system without locks lets everyone have it.
Descriptor lock_folder(const fs::path& folder, int flags) {
  Descriptor opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const bool locked = flock(opened.get(), LOCK_EX | flags) == 0;
  return locked || flags == 0 ? std::move(opened) : Descriptor();
}

std::vector<fs::path> entries_of(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) {
    if (at->path().filename().string().starts_with(prefix)) entries.push_back(at->path());
  }
  return entries;
}

void require_only_recordings(const fs::path& folder) {
  for (const fs::path& file : traces::rank_files_in(folder)) {
    std::error_code error;
    if (fs::file_size(file, error) != 0 && !traces::has_recording_header(file)) {
      throw InputError({file.string()}, "this is not part of a recording, and is in the way",
                       "record into another folder");
    }
  }
}

void move_file(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) throw InputError({to.string()}, "cannot replace it: " + error.message());
}

std::string last_bytes_of(const fs::path& path, std::size_t count) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file ? static_cast<std::streamoff>(file.tellg()) : 0;
  std::string tail(std::min(count, static_cast<std::size_t>(size)), '\0');
  file.seekg(size - static_cast<std::streamoff>(tail.size()));
  file.read(tail.data(), static_cast<std::streamsize>(tail.size()));
  return tail;
}

void add_to_digest(std::uint64_t& digest, const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string chunk(1U << 16, '\0');
  while (file.read(chunk.data(), static_cast<std::streamsize>(chunk.size())).gcount() > 0) {
    digest =
        digest * 31 + std::hash<std::string_view>()(std::string_view(chunk.data(), file.gcount()));
  }
}

// The recorder's header holds its own facts, and then blanks that make room for these.
void complete_header(const fs::path& path, const std::string& opening) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  std::string line;
  if (!std::getline(file, line) || line.empty()) return;
  std::string header = opening + ',' + line.substr(1);
  header.resize(line.size());
  if (!file.seekp(0).write(header.data(), static_cast<std::streamsize>(header.size())).flush()) {
    throw InputError({path.string()}, fmt::format("cannot write it: {}", std::strerror(errno)));
  }
}

}  // namespace

Staging::Staging(fs::path recording) : recording_(std::move(recording)) {
  std::error_code error;
  fs::create_directories(recording_, error);
  if (error) throw InputError({recording_.string()}, "cannot make this folder: " + error.message());
  const Descriptor lock = lock_folder(recording_, 0);
  require_only_recordings(recording_);
  for (const fs::path& other : entries_of(recording_, kStagingPrefix)) {
    if (lock_folder(other, LOCK_NB).get() >= 0) fs::remove_all(other, error);
  }
  std::string name = fmt::format("{}/{}XXXXXX", fs::absolute(recording_).string(), kStagingPrefix);
  if (mkdtemp(name.data()) == nullptr) {
    throw InputError({recording_.string()},
                     fmt::format("cannot write there: {}", std::strerror(errno)));
  }
  path_ = name;
  in_use_ = lock_folder(path_, 0);
  fs::create_directory(messages(), error);
}

Staging::~Staging() {
  std::error_code error;
  fs::remove_all(path_, error);
}

void Staging::clear_stores() const {
  std::error_code error;
  for (const fs::path& store : entries_of(messages(), "store-")) fs::remove(store, error);
}

fs::path Staging::log_of(pid_t writer) const {
  return path_ / fmt::format("process-{}", writer);
}

std::uint64_t Staging::bytes() const {
  std::uint64_t total = 0;
  for (const fs::path& log : entries_of(path_, "process-")) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(log, error);
    if (!error) total += size;
  }
  return total;
}

bool Staging::has_rank_files() const {
  return !traces::rank_files_in(path_).empty();
}

bool Staging::would_replace_recording() const {
  return !traces::rank_files_in(recording_).empty();
}

std::vector<LogState> Staging::finish(const std::vector<RankLog>& logs, RankId ranks) const {
  // Of the contents, so that the same calls give the same bytes.
  std::uint64_t run = ranks;
  for (const RankLog& log : logs) add_to_digest(run, log_of(log.writer));

  std::vector<LogState> states;
  for (const RankLog& log : logs) {
    const fs::path file = path_ / fmt::format("rank-{}.jsonl", log.rank);
    const std::string opening =
        fmt::format(R"({{"format":"{}","version":{},"rank":{},"ranks":{},"run":"{:016x}")",
                    traces::kRecordingFormat, traces::kRecordingVersion, log.rank, ranks, run);
    if (fs::exists(log_of(log.writer))) {
      complete_header(log_of(log.writer), opening);
      move_file(log_of(log.writer), file);
    }
    constexpr std::string_view kEnd = "\n[\"end\"]\n";
    const std::string tail = last_bytes_of(file, kEnd.size());
    const bool is_missing = tail.empty() && log.writer == 0;
    states.push_back(tail == kEnd ? LogState::Ended
                     : is_missing ? LogState::Missing
                                  : LogState::CutOff);
    if (!log.exit_code || (!tail.empty() && !tail.ends_with('\n'))) continue;
    std::string lines = tail.empty() ? opening + "}\n" : "";
    if (!log.caveat.empty()) lines += fmt::format("[\"caveat\",\"{}\",true]\n", log.caveat);
    append_file(file.string(), lines + fmt::format("[\"exit\",{}]\n", *log.exit_code));
  }
  return states;
}

void Staging::replace_recording() const {
  const StopSignalsHeld held;
  const Descriptor lock = lock_folder(recording_, 0);
  require_only_recordings(recording_);
  const fs::path second_run = recording_ / traces::kQueryTrueFolder;
  std::error_code ignored;  // the folder stays if it has other files
  for (const fs::path& old : traces::rank_files_in(second_run)) fs::remove(old, ignored);
  if (fs::is_directory(second_run, ignored)) fs::remove(second_run, ignored);
  for (const fs::path& old : traces::rank_files_in(recording_)) {
    if (!fs::exists(path_ / old.filename())) move_file(old, messages() / old.filename());
  }
  for (const fs::path& file : traces::rank_files_in(path_)) {
    move_file(file, recording_ / file.filename());
  }
}

}  // namespace streamproof::recorder
