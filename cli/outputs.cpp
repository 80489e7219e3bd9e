#include "cli/outputs.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/stored_input.hpp"
#include "report/ci/reviewer.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace streamproof::cli {
namespace {

constexpr std::array<std::pair<std::string_view, ReviewWriter>, 3> kReviewWriters{
    {{"sarif", report::sarif}, {"junit", report::junit}, {"github", report::github_commands}}};

InputError error_in_flight() {
  try {
    throw;
  } catch (const InputError& error) {
    return error;
  } catch (const std::exception& error) {
    return {{}, fmt::format("the command did not finish: {}", error.what())};
  }
}

}  // namespace

ReviewWriter review_writer(const std::string& format) {
  for (const auto& [name, writer] : kReviewWriters) {
    if (name == format) return writer;
  }
  return nullptr;
}

Output::Output(std::string format, std::string file)
    : format_(std::move(format)), file_(std::move(file)) {}

report::Style Output::style() const {
  return file_.empty() ? output_style() : report::Style();
}

void Output::write(const std::string& text) {
  if (text.empty()) return;
  begun_ = true;
  if (file_.empty()) {
    print(text);
  } else {
    held_ += text;
  }
}

void Outputs::declare(Arguments& arguments, std::vector<std::string> own_formats) {
  formats_ = std::move(own_formats);
  for (const auto& [name, writer] : kReviewWriters) formats_.emplace_back(name);
  arguments.add_choice("--format", format_, formats_, "the form of the report");
  arguments.add("--report", reports_, "FORMAT=FILE: write the report to a file too, in any format");
}

std::vector<Output> Outputs::open() const {
  std::vector<Output> outputs{{format_, ""}};
  std::set<std::filesystem::path> files;
  for (const std::string& request : reports_) {
    const std::size_t equals = std::min(request.find('='), request.size());
    const std::string format = request.substr(0, equals);
    if (equals + 1 >= request.size() || std::count(formats_.begin(), formats_.end(), format) == 0) {
      throw InputError({}, fmt::format("--report takes FORMAT=FILE, not `{}`", request),
                       "the formats are " + join(formats_, ", "));
    }
    const std::string file = request.substr(equals + 1);
    if (!files.insert(std::filesystem::path(file).lexically_normal()).second) {
      throw InputError({}, fmt::format("two reports would go to `{}`", file));
    }
    require_room_for_report(file);
    outputs.emplace_back(format, file);
  }
  return outputs;
}

void Outputs::refuse(std::vector<Output>& outputs, const std::string& command) {
  report::Reviewer reviewer(command, STREAMPROOF_VERSION);
  reviewer.add_refusal(error_in_flight());
  for (Output& output : outputs) {
    const ReviewWriter writer = review_writer(output.format_);
    if (writer == nullptr) continue;
    try {
      if (!output.file_.empty()) {
        write_file(output.file_, writer(reviewer.review()));
      } else if (!output.begun_) {
        print(writer(reviewer.review()));
      }
    } catch (const InputError& error) {
      print_error(error);  // the first mistake is still to be told
    }
  }
}

ExitCode Outputs::run(const std::string& command,
                      const std::function<ExitCode(std::vector<Output>&)>& body) const {
  if (format_ == "github") keep_commands_out_of_notes();
  std::vector<Output> outputs = open();
  ExitCode code = ExitCode::Fine;
  try {
    code = body(outputs);
  } catch (const std::exception&) {
    refuse(outputs, command);
    throw;
  }
  for (const Output& output : outputs) {
    if (output.file_.empty()) continue;
    try {
      write_file(output.file_, output.held_);
    } catch (const InputError& error) {
      print_error(error);  // the other reports are still worth having
      code = ExitCode::BadInput;
    }
  }
  return code;
}

}  // namespace streamproof::cli
