// Standard output for results, standard error for progress and mistakes.
#pragma once

#include <string_view>

#include "report/text/style.hpp"
#include "support/error.hpp"

namespace streamproof::cli {

// Colour only on a terminal, and never with NO_COLOR.
report::Style output_style();
bool error_is_terminal();

// Throws an InputError if the text cannot be written, as on a full disk or a closed pipe.
void print(std::string_view text);
void print_note(std::string_view text);  // to standard error
void print_error(const InputError& error);

// GitHub's runner reads commands from standard error too. After this, it finds none there.
void keep_commands_out_of_notes();

}  // namespace streamproof::cli
