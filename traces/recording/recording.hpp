// Recordings of PyTorch code: a folder with a file for each rank. See docs/recording-format.md.
#pragma once

#include <filesystem>
#include <string>

#include "model/schedule/schedule.hpp"
#include "support/limits.hpp"

namespace streamproof::traces {

// Both take the folder, or the file of one rank.
bool is_recording(const std::string& path);
Schedule read_recording(const std::string& path, const Limits& limits = {});

// Deletes the files of all ranks, and nothing else.
void remove_recording(const std::filesystem::path& folder);

enum class RankState : std::uint8_t { NeverStarted, CutOff, Ended };

// Adds what only the parent of a rank's process knows, and tells how far the recorder got. A rank
// that wrote nothing gets a file too, so that what is left reads as a cut-off recording.
RankState append_exit(const std::filesystem::path& folder, RankId rank, RankId ranks,
                      int exit_code);

}  // namespace streamproof::traces
