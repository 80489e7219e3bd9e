#include "api/gate/git.hpp"

#include <cstdlib>
#include <sstream>

#include <fmt/core.h>

#include "support/error.hpp"
#include "support/subprocess.hpp"

namespace streamproof::api {

namespace fs = std::filesystem;

GitPath::GitPath(const std::string& ref, const std::string& path) : path_(path) {
  std::error_code error;
  fs::path whole = fs::weakly_canonical(fs::absolute(path, error), error);
  if (error) throw InputError({path}, "cannot find this path: " + error.message());
  if (!whole.has_filename()) whole = whole.parent_path();
  for (folder_ = whole; !fs::is_directory(folder_, error);) folder_ = folder_.parent_path();
  rest_ = whole.lexically_relative(folder_);

  const std::string top =
      git({"rev-parse", "--show-toplevel"}, "--base needs a path in a git work tree");
  top_ = top.substr(0, top.rfind('\n'));
  const std::string unknown = fmt::format("git knows no commit `{}`", ref);
  const auto resolve = [&](const std::string& name) {
    // git would take a name that starts with a dash for an option.
    if (name.empty() || name.front() == '-') throw InputError({path}, unknown);
    const std::string answer = git({"rev-parse", "--verify", "--quiet", name}, unknown);
    const std::size_t digits = answer.find_first_not_of("0123456789abcdef");
    if (digits == 0) throw InputError({path}, unknown);
    return answer.substr(0, digits);
  };
  commit_ = resolve(resolve(ref) + "^{commit}");
}

std::string GitPath::git(std::vector<std::string> arguments, const std::string& failure) const {
  arguments.insert(arguments.begin(), {"git", "-C", folder_.string(), "--literal-pathspecs"});
  // What it says may become part of a message, so it runs in the C locale.
  SubprocessOptions options{.environment = {{"LC_ALL", "C"}}, .capture = true};
  // Hooks run with GIT_DIR alone, which would make git take `folder_` for the top of the work tree.
  if (std::getenv("GIT_WORK_TREE") == nullptr) options.environment["GIT_DIR"] = std::nullopt;
  const SubprocessResult result = Subprocess(std::move(arguments), options).wait();
  if (result.exit_code == 0) return result.out;
  const std::string reason = result.err.substr(0, result.err.find('\n'));
  throw InputError(
      {path_}, failure,
      reason.empty() ? "a shallow clone may lack it: `git fetch` it first" : "git says: " + reason);
}

std::vector<GitPath::TreeEntry> GitPath::list(const fs::path& path) const {
  std::istringstream listing(git({"ls-tree", "-r", "-z", "--long", commit_, "--", path.string()},
                                 "git cannot list this path"));
  std::vector<TreeEntry> entries;
  for (std::string line; std::getline(listing, line, '\0');) {
    std::istringstream fields(line);
    std::string mode;
    std::string type;
    TreeEntry entry{line.substr(line.find('\t') + 1)};
    fields >> mode >> type >> entry.file.object >> entry.file.bytes;
    entry.link = mode == "120000";
    if (type == "blob") entries.push_back(std::move(entry));
  }
  return entries;
}

std::vector<GitPath::File> GitPath::files() const {
  constexpr int kMostLinks = 8;
  std::vector<File> files;
  for (TreeEntry entry : list(rest_)) {
    const std::string name =
        entry.path == rest_ ? "" : entry.path.lexically_relative(rest_).string();
    for (int hop = 0; entry.link && hop < kMostLinks; ++hop) {
      const fs::path target = (entry.path.parent_path() / read(entry.file)).lexically_normal();
      const fs::path from_top = (folder_ / target).lexically_normal().lexically_relative(top_);
      if (target.is_absolute() || from_top.empty() || *from_top.begin() == "..") break;
      const std::vector<TreeEntry> found = list(target);
      if (found.size() != 1 || (folder_ / found.front().path).lexically_normal() != top_ / from_top)
        break;
      entry = found.front();
    }
    if (!entry.link) files.push_back({name, entry.file.object, entry.file.bytes});
  }
  return files;
}

std::string GitPath::read(const File& file) const {
  return git({"cat-file", "blob", file.object}, "git cannot read this path's old content");
}

std::map<fs::path, fs::path> GitPath::renames() const {
  // Unlike `git diff`, this never refreshes the index.
  std::istringstream listing(git({"-C", top_.string(), "diff-index", "--find-renames", "-z",
                                  "--name-status", "--diff-filter=R", commit_, "--"},
                                 "git cannot look for renamed files"));
  std::map<fs::path, fs::path> sources;
  std::string status;
  std::string from;
  std::string to;
  while (std::getline(listing, status, '\0') && std::getline(listing, from, '\0') &&
         std::getline(listing, to, '\0')) {
    sources[top_ / to] = top_ / from;
  }
  return sources;
}

}  // namespace streamproof::api
