#include "checker/fix/fix.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/editing.hpp"
#include "report/fix_report.hpp"
#include "report/text/diff.hpp"
#include "support/files.hpp"

namespace streamproof::cli {
namespace {

struct FixArguments {
  std::string input;
  std::string output;
  std::string format;
  InputOptions inputs;
  fix::SearchOptions search;
};

// The spec with its own encoding and line endings. A pipe cannot be read again.
std::string bytes_of(const spec::Spec& spec, const Limits& limits) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(spec.path(), ignored)) return spec.text();
  return read_file(spec.path(), limits.file_bytes);
}

// From the current folder if the file lies under it, since that is where a patch is applied.
std::string path_in_patch(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path near = std::filesystem::relative(path, ignored);
  const bool below = !near.empty() && *near.begin() != "..";
  return (below ? near : std::filesystem::path(path).lexically_normal().relative_path()).string();
}

void add_patch(report::FixReport& report, const Input& input, const std::string& output) {
  const spec::Spec& spec = input.spec.value();
  const fix::FixResult& result = report.result;
  const std::string bytes = bytes_of(spec, input.limits);
  const std::string mended = fix::apply_text_edits(bytes, result.text_edits);
  if (spec::Spec::parse(mended, spec.path(), input.limits).text() !=
      fix::apply_text_edits(spec.text(), result.text_edits)) {
    throw InputError({spec.path()}, "it changed during the search", "run `fix` again");
  }
  const bool patchable = fix::is_patchable(bytes);
  report.patch = report::unified_diff(path_in_patch(spec.path()), patchable ? bytes : spec.text(),
                                      result.text_edits);
  const bool safe = result.status == fix::Status::Fixed || result.status == fix::Status::NotNeeded;
  if (!output.empty() && safe) {
    write_file(output, result.text_edits.empty() ? bytes : mended);
    report.written = output;
  } else if (!output.empty()) {
    report.notes.push_back(output + " was not written, since it would not be known to be safe");
  } else if (!patchable && result.fix) {
    report.notes.emplace_back("`patch` cannot read this file's encoding or line endings; use `-o`");
  }
  if (result.status == fix::Status::Fixed && spec.expect() &&
      std::any_of(spec.expect()->kinds.begin(), spec.expect()->kinds.end(), is_memory_fault)) {
    report.notes.push_back(
        fmt::format("`expect` on line {} still names the fault", spec.expect()->where.line));
  }
}

ExitCode run_fix(const FixArguments& arguments) {
  const std::vector<Editable> inputs = load_editables({arguments.input}, arguments.inputs);
  if (inputs.size() != 1) {
    throw InputError({arguments.input}, "this folder holds several specs", "name one of them");
  }
  const Editable& input = inputs.front();
  if (!input.first.spec && !arguments.output.empty()) {
    throw InputError({arguments.input}, "only a spec can be written with `-o`",
                     "leave it out to be told which source lines to change");
  }
  report::FixReport report{input.headings, fix::find_fix(*input.editor, arguments.search)};
  const fix::Status status = report.result.status;
  if (report.result.fix) report.notes = input.notes();
  if (report.result.search_ran_out) {
    report.notes.emplace_back("the search ran out of budget; `--search-budget` raises it");
  }
  if (input.first.spec) add_patch(report, input.first, arguments.output);

  report.on_terminal = output_is_terminal();
  const std::string text = arguments.format == "json" ? report::fix_json(report)
                                                      : report::fix_text(report, output_style());
  // With `-o /dev/stdout`, the spec is the result.
  arguments.output == "/dev/stdout" ? print_note(text) : print(text);
  if (status == fix::Status::Incomplete) return ExitCode::NoAnswer;
  return report.result.obstacles.empty() ? ExitCode::Fine : ExitCode::Found;
}

Action declare_fix(Arguments& arguments) {
  auto given = std::make_shared<FixArguments>();
  arguments.add("SPEC", given->input, "a spec, or a recording");
  arguments.add("-o,--output", given->output,
                "write the mended spec to this file, which may be SPEC");
  arguments.add_choice("--format", given->format, {"text", "json"}, "the form of the report");
  given->inputs.declare(arguments);
  declare_budgets(arguments, given->search);
  return [given] { return run_fix(*given); };
}

const Registration kFixCommand({"fix", "Find the cheapest waits that remove every memory fault",
                                "streamproof fix specs/zero/zero2-before-5606.yaml", declare_fix});

}  // namespace
}  // namespace streamproof::cli
