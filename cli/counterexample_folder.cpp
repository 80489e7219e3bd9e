#include "cli/counterexample_folder.hpp"

#include "checker/machine/witness.hpp"
#include "cli/console.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof::cli {

void CounterexampleFolder::declare(Arguments& arguments) {
  arguments.add("--counterexamples", folder_,
                "write a file for `show` and `replay` into this folder, for each cause");
}

void CounterexampleFolder::add(const report::Heading& heading,
                               const std::vector<Finding>& findings) {
  if (!folder_.empty()) results_.emplace_back(heading, findings);
}

void CounterexampleFolder::write() const {
  if (folder_.empty()) return;
  std::vector<Counterexample> all;
  for (const auto& [heading, findings] : results_) {
    for (Counterexample& one : make_counterexamples(findings, heading.input, heading.settings)) {
      all.push_back(std::move(one));
    }
  }
  for (const std::string& path : traces::write_counterexamples(all, folder_)) {
    print_note("wrote " + report::printable(path) + "\n");
  }
}

}  // namespace streamproof::cli
