#include "cli/base_tree.hpp"

#include <cstdlib>
#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "api/gate/git.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

namespace streamproof::cli {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> git_list(const api::GitPath& repository, std::vector<std::string> words) {
  words.insert(words.begin(), {"-C", repository.top().string()});
  std::istringstream listing(repository.git(std::move(words), "git cannot list the files here"));
  std::vector<std::string> lines;
  for (std::string line; std::getline(listing, line, '\0');) lines.push_back(line);
  return lines;
}

// Data, build products and virtual environments belong to no revision, so both get the same. Any
// other untracked file is part of the change.
std::vector<fs::path> shared_files(const api::GitPath& repository) {
  std::vector<std::string> untracked{"ls-files", "-z", "--others", "--exclude-standard",
                                     "--directory"};
  std::vector<fs::path> shared;
  for (const fs::path entry : git_list(repository, untracked)) {
    std::error_code unreadable;
    if (fs::exists(repository.top() / entry / "pyvenv.cfg", unreadable)) {
      shared.push_back(entry.parent_path());
    }
  }
  untracked.emplace_back("--ignored");
  for (fs::path entry : git_list(repository, untracked)) {
    if (!entry.has_filename()) entry = entry.parent_path();
    if (entry.filename() != "__pycache__") shared.push_back(entry);
  }
  return shared;
}

// It makes a linked work tree that the repository does not know of, so that a script may ask git
// for its commit, and a sudden end leaves nothing to prune.
void check_out(const api::GitPath& repository, const fs::path& tree, const fs::path& git_folder) {
  const std::string failure = "git cannot check out the base";
  const std::string common =
      repository.git({"rev-parse", "--path-format=absolute", "--git-common-dir"}, failure);
  const std::vector<fs::path> shared = shared_files(repository);
  const std::vector<std::string> entries =
      git_list(repository, {"ls-tree", "-r", "-z", repository.commit()});
  // In a hook these name the user's own index.
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}) unsetenv(name);

  fs::create_directories(git_folder);
  fs::create_directories(tree);
  write_file(git_folder / "commondir", common);
  write_file(git_folder / "HEAD", repository.commit() + "\n");
  write_file(tree / ".git", fmt::format("gitdir: {}\n", git_folder.string()));
  const auto in_tree = [&](std::vector<std::string> words) {
    words.insert(words.begin(), {"-C", tree.string(), "--work-tree=.", "-c",
                                 "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"});
    repository.git(std::move(words), failure);
  };
  in_tree({"read-tree", "--no-recurse-submodules", repository.commit()});
  in_tree({"checkout-index", "--all", "--index"});

  std::size_t submodules = 0;
  for (const std::string& entry : entries) {
    constexpr std::string_view kSubmodule = "160000 commit ";
    if (!entry.starts_with(kSubmodule)) continue;
    const std::size_t tab = entry.find('\t');
    const fs::path path = entry.substr(tab + 1);
    if (!fs::exists(repository.top() / path / ".git")) continue;
    check_out({entry.substr(kSubmodule.size(), tab - kSubmodule.size()), repository.top() / path},
              tree / path, git_folder / std::to_string(submodules++));
  }
  for (const fs::path& entry : shared) {
    const fs::path link = tree / entry;
    // A link among its folders could lead out of this tree.
    if (canonical_path(link.parent_path()) != link.parent_path()) continue;
    std::error_code in_the_way;  // what the commit has there stays
    fs::create_directories(link.parent_path(), in_the_way);
    fs::create_symlink(repository.top() / entry, link, in_the_way);
  }
}

}  // namespace

BaseTree::BaseTree(const std::string& ref) : start_(fs::current_path()) {
  const api::GitPath repository(ref, ".");
  work_tree_ = repository.top();
  const fs::path root = fs::canonical(folder_.path());
  top_ = root / "tree" / work_tree_.filename();
  try {
    fs::create_directories(counterpart(start_));
    check_out(repository, top_, root / "git");
  } catch (const fs::filesystem_error& error) {
    throw InputError({error.path1().string()},
                     "cannot check out the base: " + error.code().message());
  }
}

bool BaseTree::is_in_work_tree(const fs::path& path) const {
  return *(start_ / path).lexically_normal().lexically_relative(work_tree_).begin() != "..";
}

fs::path BaseTree::counterpart(const fs::path& path) const {
  if (!is_in_work_tree(path)) return start_ / path;
  return (top_ / (start_ / path).lexically_normal().lexically_relative(work_tree_))
      .lexically_normal();
}

bool BaseTree::lacks(const fs::path& file) const {
  std::error_code unreadable;
  return fs::exists(start_ / file, unreadable) && !fs::exists(counterpart(file), unreadable);
}

// A path may stand in a list, after `--config=`, or in a line for a shell.
std::string BaseTree::with_own_paths(std::string text) const {
  const std::string from = work_tree_.string();
  const std::string to = top_.string();
  constexpr std::string_view kBorders = ":=,; \t\n\"'";
  for (std::size_t at = text.find(from); at != text.npos; at = text.find(from, at)) {
    const std::size_t end = at + from.size();
    const bool whole =
        (at == 0 || kBorders.find(text[at - 1]) != text.npos) &&
        (end == text.size() || text[end] == '/' || kBorders.find(text[end]) != text.npos);
    if (whole) text.replace(at, from.size(), to);
    at += whole ? to.size() : 1;
  }
  return text;
}

std::vector<std::string> BaseTree::enter(std::vector<std::string> command) const {
  for (std::string& word : command) {
    const bool outside = word.starts_with("../") && !is_in_work_tree(word);
    word = outside ? (start_ / word).string() : with_own_paths(word);
  }
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  for (const std::string& variable : variables) {
    const std::string name = variable.substr(0, variable.find('='));
    if (name == variable || name == "HOME" || name == "TMPDIR") continue;
    setenv(name.c_str(), with_own_paths(variable.substr(name.size() + 1)).c_str(), 1);
  }
  // For python/streamproof/base_tree.py.
  setenv("STREAMPROOF_WORK_TREE", work_tree_.c_str(), 1);
  setenv("STREAMPROOF_BASE_TREE", top_.c_str(), 1);
  fs::current_path(counterpart(start_));
  setenv("PWD", fs::current_path().c_str(), 1);
  return command;
}

void BaseTree::leave() const {
  fs::current_path(start_);
}

}  // namespace streamproof::cli
