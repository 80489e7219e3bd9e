// What a command needs to declare itself. CLI11 is slow to compile, so only command.cpp sees it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {
class App;
}

namespace streamproof::cli {

enum class ExitCode : std::uint8_t { Fine = 0, Found = 1, BadInput = 2, NoAnswer = 3 };

// For a run over several inputs: bad input outranks a finding, which outranks no answer.
ExitCode worse(ExitCode a, ExitCode b);

// Each variable must live until the command has run; its value now is the default.
class Arguments {
 public:
  Arguments(CLI::App& app, std::span<char*> words) : app_(&app), words_(words) {}

  const std::string& command() const;
  bool was_given(const std::string& flag) const;  // ask when the command runs
  std::size_t words_after_dashes() const;         // after `--`

  // A name without dashes is a positional, and is required, unless it is a string's and stands in
  // [brackets]. A list takes all that are left, or with dashes one value each time it is given.
  void add(const std::string& name, std::string& value, const std::string& help);
  void add(const std::string& name, std::vector<std::string>& values, const std::string& help);
  void add(const std::string& name, bool& flag, const std::string& help);
  void add(const std::string& name, double& value, const std::string& help);
  // Whole numbers may be written `5e8` or `1_000`, as in a spec.
  void add(const std::string& name, std::uint64_t& value, const std::string& help,
           std::uint64_t least = 0, std::uint64_t most = UINT64_MAX,
           const std::string& group = "Options");
  void add(const std::string& name, std::optional<std::uint64_t>& value, const std::string& help);
  // The first of `choices` is the default unless `value` holds one already.
  void add_choice(const std::string& name, std::string& value,
                  const std::vector<std::string>& choices, const std::string& help);

 private:
  CLI::App* app_;
  std::span<char*> words_;
};

// An InputError that escapes is printed, and gives exit code 2.
using Action = std::function<ExitCode()>;

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view example;
  Action (*declare)(Arguments&);
};

// For a struct with `declare` and `run`. If it has `outputs`, they are open while it runs.
template <class State>
Action declare_command(Arguments& arguments) {
  const auto state = std::make_shared<State>();
  state->declare(arguments);
  if constexpr (requires { state->outputs; }) {
    return [state] { return state->outputs.run([&] { return state->run(); }); };
  } else {
    return [state] { return state->run(); };
  }
}

// A file of commands/ adds its command with one of these at namespace scope.
struct Registration {
  explicit Registration(const Command& command);
};

ExitCode run(int argc, char** argv);

}  // namespace streamproof::cli
