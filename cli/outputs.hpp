// Where a command's reports go: `--format` to standard output, and each `--report` to its file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {
struct Review;
}

namespace streamproof::cli {

class Output {
 public:
  Output(std::string format, std::string file);

  const std::string& format() const { return format_; }
  report::Style style() const;

  // Standard output gets it at once, and a file only when the command has ended.
  void write(const std::string& text);

 private:
  friend class Outputs;

  std::string format_;
  std::string file_;  // empty for standard output
  std::string held_;
  bool begun_ = false;
};

// The formats that are written from a Review. Every command with Outputs has them.
using ReviewWriter = std::string (*)(const report::Review&);
ReviewWriter review_writer(const std::string& format);  // null for another format

class Outputs {
 public:
  // The first of the command's own formats is the default.
  void declare(Arguments& arguments, std::vector<std::string> own_formats);

  // If `body` throws, the reports for CI say so, lest those of an earlier run be taken for its own.
  ExitCode run(const std::string& command,
               const std::function<ExitCode(std::vector<Output>&)>& body) const;

 private:
  std::vector<Output> open() const;
  static void refuse(std::vector<Output>& outputs, const std::string& command);

  std::vector<std::string> formats_;
  std::string format_;
  std::vector<std::string> reports_;
};

}  // namespace streamproof::cli
