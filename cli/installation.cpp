#include "cli/installation.hpp"

#include <fmt/core.h>

#include "support/error.hpp"

namespace streamproof::cli {
namespace {

// `landmark` tells our folder from another of the same name.
std::filesystem::path installed_folder(const char* folder, const char* landmark, const char* what) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path beside = fs::read_symlink("/proc/self/exe", error).parent_path();
  // In a build, installed by pip or CMake, and in a folder of the source tree.
  for (const char* root : {".", "../share/streamproof", "../libexec/streamproof", ".."}) {
    const fs::path candidate = beside / root / folder;
    if (fs::exists(candidate / landmark, error)) return fs::canonical(candidate);
  }
  throw InputError({}, fmt::format("cannot find the {} that belongs to this program", what),
                   "install streamproof again, or keep its source tree where it was built");
}

}  // namespace

std::filesystem::path catalogue_folder() {
  return installed_folder("specs", "litmus", "catalogue");
}

std::filesystem::path recorder_startup_folder() {
  return installed_folder("python/streamproof/startup", "sitecustomize.py", "Python recorder");
}

std::filesystem::path virtual_gpu_library() {
  constexpr const char* kName = "libstreamproof_gpu.so";
  return installed_folder(".", kName, "virtual GPU") / kName;
}

}  // namespace streamproof::cli
