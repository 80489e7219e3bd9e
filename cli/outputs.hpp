// Where a command's reports go: `--format` to standard output, and each `--report` to its file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "report/writer.hpp"

namespace streamproof::cli {

class Outputs {
 public:
  // The formats on offer are those that have this kind of report.
  template <class Report>
  void declare(Arguments& arguments) {
    declare(arguments, static_cast<const Report*>(nullptr));
  }

  // Opens the outputs, runs `body` and closes them. If `body` throws, the reports for CI say so,
  // lest those of an earlier run be taken for its own.
  ExitCode run(const std::function<ExitCode()>& body);

  // Refuses a file that another report goes to, or that holds what a user has stored.
  void add_file(const report::Format& format, const std::string& file);
  void require_no_report_at(const std::string& file) const;
  void discard() { outputs_.clear(); }
  void print_to_standard_error() { print_ = print_note; }
  api::Options with_needs(api::Options options) const;  // asks for what the formats show

  // Standard output gets its part at once, and a file only when the command has ended.
  void add(report::AnyReport report);
  void finish();                  // ends what goes to standard output
  ExitCode close(ExitCode code);  // and writes the files, which may worsen the code

 private:
  struct Output {
    const report::Format* format;
    std::string file;  // empty for standard output
    std::unique_ptr<report::Writer> writer;
    std::string text;
  };

  void declare(Arguments& arguments, report::AnyReport kind);
  void open();
  std::unique_ptr<report::Writer> writer_for(const report::Format& format, bool to_file) const;
  void write(Output& output, const std::string& text);
  void refuse(const InputError& error);

  std::string command_;
  std::vector<std::string> names_;  // of the formats on offer
  std::string format_;
  std::vector<std::string> reports_;
  std::vector<Output> outputs_;
  void (*print_)(std::string_view) = print;
  bool printed_ = false;
};

// The flag `--counterexamples DIR`. Without it, nothing is kept or written.
class CounterexampleFolder {
 public:
  void declare(Arguments& arguments);
  void add(const Heading& heading, const std::vector<Finding>& findings);
  void write() const;  // names each file on standard error

 private:
  std::string folder_;
  std::vector<std::pair<Heading, std::vector<Finding>>> findings_;
};

}  // namespace streamproof::cli
