#include "cli/descendants.hpp"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <sys/prctl.h>
#include <unistd.h>

#include "support/cleanup.hpp"

namespace streamproof::cli {
namespace {

std::set<pid_t> present_children() {
  std::set<pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc", error), end; !error && at != end;
       at.increment(error)) {
    const std::string number = at->path().filename().string();
    if (number.find_first_not_of("0123456789") != std::string::npos) continue;
    std::string line;  // pid (name) state parent ...
    std::getline(std::ifstream(at->path() / "stat"), line, '\0');
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    char state = 0;
    pid_t parent = 0;
    if (fields >> state >> parent && parent == getpid()) children.insert(std::stoi(number));
  }
  return children;
}

}  // namespace

Descendants::Descendants() : inherited_(present_children()) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

void Descendants::end_all() const {
  // Each round orphans the next generation. One that sudo started cannot be killed.
  for (bool found = true; found;) {
    found = false;
    for (const pid_t child : present_children()) {
      if (inherited_.contains(child) || kill(child, SIGKILL) != 0) continue;
      end_child(child);
      found = true;
    }
  }
}

}  // namespace streamproof::cli
