#include "cli/outputs.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "support/files.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

const report::Format& format_named(std::string_view name) {
  return *std::ranges::find(report::formats(), name, &report::Format::name);
}

}  // namespace

void Outputs::declare(Arguments& arguments, report::AnyReport kind) {
  command_ = arguments.command();
  for (const report::Format& format : report::formats()) {
    if (format.has(kind)) names_.emplace_back(format.name);
  }
  arguments.add_choice("--format", format_, names_, "the form of the report");
  arguments.add("--report", reports_, "FORMAT=FILE: write the report to a file too, in any format");
}

std::unique_ptr<report::Writer> Outputs::writer_for(const report::Format& format,
                                                    bool to_file) const {
  return format.open({command_, STREAMPROOF_VERSION, to_file ? report::Style() : output_style()});
}

void Outputs::open() {
  if (format_ == "github") keep_commands_out_of_notes();
  outputs_.push_back({&format_named(format_), "", writer_for(format_named(format_), false)});
  for (const std::string& request : reports_) {
    const std::size_t equals = std::min(request.find('='), request.size());
    const std::string name = request.substr(0, equals);
    if (equals + 1 >= request.size() || std::ranges::count(names_, name) == 0) {
      throw InputError({}, fmt::format("--report takes FORMAT=FILE, not `{}`", request),
                       "the formats are " + join(names_, ", "));
    }
    add_file(format_named(name), request.substr(equals + 1));
  }
}

void Outputs::require_no_report_at(const std::string& file) const {
  for (const Output& other : outputs_) {
    using std::filesystem::path;
    if (path(other.file).lexically_normal() != path(file).lexically_normal()) continue;
    throw InputError({}, fmt::format("two reports would go to `{}`", file));
  }
}

void Outputs::add_file(const report::Format& format, const std::string& file) {
  require_no_report_at(file);
  if (file == "-") {
    throw InputError({}, "`-` is no file for a report", "standard output is /dev/stdout");
  }
  // As when the file's name was left out, and the first input took its place.
  if (const std::string_view kind = api::stored_kind(file); !kind.empty()) {
    throw InputError({file}, fmt::format("this is {}, and a report would replace it", kind),
                     "name another file for the report");
  }
  outputs_.push_back({&format, file, writer_for(format, true)});
}

api::Options Outputs::with_needs(api::Options options) const {
  const auto any = [&](bool report::Format::*shows) {
    return std::ranges::any_of(outputs_, [&](const Output& one) { return one.format->*shows; });
  };
  options.thresholds = any(&report::Format::shows_thresholds);
  options.timelines = any(&report::Format::shows_timelines);
  return options;
}

void Outputs::write(Output& output, const std::string& text) {
  if (!output.file.empty()) {
    output.text += text;
  } else if (!text.empty()) {
    printed_ = true;
    print_(text);
  }
}

void Outputs::add(report::AnyReport report) {
  for (Output& output : outputs_) write(output, output.writer->add(report));
}

void Outputs::finish() {
  for (Output& output : outputs_) {
    if (const auto writer = std::move(output.writer)) write(output, writer->finish());
  }
}

ExitCode Outputs::close(ExitCode code) {
  finish();
  for (const Output& output : std::exchange(outputs_, {})) {
    try {
      if (!output.file.empty()) write_file(output.file, output.text);
    } catch (const InputError& error) {
      print_error(error);  // the other reports are still worth having
      code = ExitCode::BadInput;
    }
  }
  return code;
}

void Outputs::refuse(const InputError& error) {
  for (const Output& output : outputs_) {
    if (!output.format->has(&error) || (output.file.empty() && printed_)) continue;
    const std::unique_ptr<report::Writer> writer = writer_for(*output.format, true);
    writer->add(&error);
    try {
      output.file.empty() ? print(writer->finish()) : write_file(output.file, writer->finish());
    } catch (const InputError& second) {
      print_error(second);  // the first mistake is still to be told
    }
  }
}

ExitCode Outputs::run(const std::function<ExitCode()>& body) {
  open();
  try {
    return close(body());
  } catch (const InputError& error) {
    refuse(error);
    throw;
  } catch (const std::exception& error) {
    refuse({{}, fmt::format("the command did not finish: {}", error.what())});
    throw;
  }
}

void CounterexampleFolder::declare(Arguments& arguments) {
  arguments.add("--counterexamples", folder_,
                "write a file for `show` and `replay` into this folder, for each cause");
}

void CounterexampleFolder::add(const Heading& heading, const std::vector<Finding>& findings) {
  if (!folder_.empty()) findings_.emplace_back(heading, findings);
}

void CounterexampleFolder::write() const {
  if (folder_.empty()) return;
  for (const std::string& path : api::write_counterexamples(findings_, folder_)) {
    print_note("wrote " + report::printable(path) + "\n");
  }
}

}  // namespace streamproof::cli
