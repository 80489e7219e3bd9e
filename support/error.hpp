// A mistake in what the user gave. The command line prints it and exits 2.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace streamproof {

struct Location {
  std::string file;          // empty for a mistake on the command line
  std::uint32_t line = 0;    // from 1; 0 where the mistake has no line
  std::uint32_t column = 0;  // from 1, in characters
  std::string text;          // the whole source line, where it can be shown
};

class InputError : public std::runtime_error {
 public:
  InputError(Location where, const std::string& message, std::string help = {})
      : std::runtime_error(message), where_(std::move(where)), help_(std::move(help)) {}

  const Location& where() const { return where_; }
  const std::string& help() const { return help_; }  // the fix, or empty

 private:
  Location where_;
  std::string help_;
};

}  // namespace streamproof
