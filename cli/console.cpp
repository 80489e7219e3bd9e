#include "cli/console.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <unistd.h>

#include "report/ci/ci_report.hpp"
#include "report/text/text.hpp"

namespace streamproof::cli {
namespace {

bool notes_go_to_github = false;

report::Style style_for(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  const bool refused = (no_colour != nullptr && *no_colour != '\0') ||
                       (terminal != nullptr && std::strcmp(terminal, "dumb") == 0);
  const bool on_terminal = isatty(descriptor) == 1;
  return {!refused && on_terminal, on_terminal};
}

}  // namespace

report::Style output_style() {
  return style_for(STDOUT_FILENO);
}

bool error_is_terminal() {
  return isatty(STDERR_FILENO) == 1;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw InputError({}, std::string("cannot write to standard output: ") + std::strerror(errno));
  }
}

void print_note(std::string_view text) {
  const std::string note =
      notes_go_to_github ? report::without_workflow_commands(text) : std::string(text);
  std::fwrite(note.data(), 1, note.size(), stderr);
}

void keep_commands_out_of_notes() {
  notes_go_to_github = true;
}

void print_error(const InputError& error) {
  print_note(report::error_text(error, style_for(STDERR_FILENO)));
}

}  // namespace streamproof::cli
