#include "cli/command.hpp"

#include <algorithm>
#include <charconv>
#include <map>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/installation.hpp"
#include "cli/interrupt.hpp"
#include "support/suggest.hpp"

namespace streamproof::cli {
namespace {

std::map<std::string, Command>& commands() {
  static std::map<std::string, Command> all;
  return all;
}

std::optional<std::uint64_t> parse_whole_number(std::string text) {
  std::erase(text, '_');
  std::uint64_t value = 0;
  std::uint64_t exponent = 0;
  const char* end = text.data() + text.size();
  std::from_chars_result read = std::from_chars(text.data(), end, value);
  if (read.ec == std::errc() && read.ptr != end && (*read.ptr == 'e' || *read.ptr == 'E')) {
    read = std::from_chars(read.ptr + 1, end, exponent);
  }
  if (read.ec != std::errc() || read.ptr != end) return std::nullopt;
  for (; exponent > 0 && value != 0; --exponent) {
    if (__builtin_mul_overflow(value, 10U, &value)) return std::nullopt;
  }
  return value;
}

std::uint64_t whole_number(const std::string& name, const std::string& text, std::uint64_t least,
                           std::uint64_t most) {
  const std::optional<std::uint64_t> value = parse_whole_number(text);
  if (value && *value >= least && *value <= most) return *value;
  const std::string range = most == UINT64_MAX ? fmt::format("of {} or more", least)
                                               : fmt::format("from {} to {}", least, most);
  throw InputError({}, fmt::format("{} takes a whole number {}, not `{}`", name, range, text));
}

InputError usage_error(const CLI::App& app, const CLI::ParseError& error,
                       const std::vector<std::string>& words) {
  std::vector<std::string> known;
  if (words.empty() || !commands().contains(words[0])) {
    for (const auto& [name, command] : commands()) known.push_back(name);
    const std::string nearest = words.empty() ? "" : did_you_mean(words[0], known);
    return {{},
            words.empty() ? "no command was given" : fmt::format("unknown command `{}`", words[0]),
            nearest.empty() ? "`streamproof --help` lists the commands" : nearest};
  }
  const CLI::App* command = app.get_subcommand(words[0]);
  for (const CLI::Option* option : command->get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  const std::string see_help = fmt::format("see `streamproof {} --help`", words[0]);
  for (const std::string& word : command->remaining()) {
    if (!word.starts_with("--") || word == "--") continue;
    const std::string nearest = did_you_mean(word.substr(0, word.find('=')), known);
    return {{}, fmt::format("unknown option `{}`", word), nearest.empty() ? see_help : nearest};
  }
  return {{}, error.what(), see_help};
}

ExitCode dispatch(int argc, char** argv) {
  CLI::App app(
      "Proves a multi-stream CUDA schedule safe for every interleaving, or shows how it fails.",
      "streamproof");
  app.set_version_flag("--version", "streamproof " STREAMPROOF_VERSION);
  app.add_flag_callback(
      "--catalogue", [] { throw CLI::CallForVersion(catalogue_folder().string(), 0); },
      "Print the folder of the catalogue's specs and exit");
  app.require_subcommand(1);
  app.footer("Exit codes: 0 fine, 1 a fault was found, 2 bad input or usage, 3 no answer.");
  std::map<std::string, Action> actions;
  // Declaring every command's options would take longer than checking a small spec.
  const bool named = argc > 1 && commands().contains(argv[1]);
  for (const auto& [name, command] : commands()) {
    if (named && name != argv[1]) continue;
    CLI::App* sub = app.add_subcommand(name, std::string(command.summary));
    sub->footer("Example:\n  " + std::string(command.example));
    Arguments arguments(*sub, {argv, argv + argc});
    actions[name] = command.declare(arguments);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    print(text.str());
    return ExitCode::Fine;
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    const auto asks_for_github = [](const std::string& word) {
      return word == "github" || word == "--format=github";
    };
    if (std::any_of(words.begin(), words.end(), asks_for_github)) keep_commands_out_of_notes();
    throw usage_error(app, error, words);
  }
  return actions.at(app.get_subcommands().front()->get_name())();
}

CLI::Option* required_if_positional(CLI::Option* option) {
  return option->required(option->get_positional());
}

}  // namespace

ExitCode worse(ExitCode a, ExitCode b) {
  for (const ExitCode code : {ExitCode::BadInput, ExitCode::Found, ExitCode::NoAnswer}) {
    if (a == code || b == code) return code;
  }
  return ExitCode::Fine;
}

const std::string& Arguments::command() const {
  return app_->get_name();
}

bool Arguments::was_given(const std::string& flag) const {
  return app_->count(flag) > 0;
}

std::size_t Arguments::words_after_dashes() const {
  const auto dashes = std::find(words_.begin(), words_.end(), std::string_view("--"));
  return dashes == words_.end() ? 0 : static_cast<std::size_t>(words_.end() - dashes - 1);
}

void Arguments::add(const std::string& name, std::string& value, const std::string& help) {
  std::string bare = name;
  const bool optional = std::erase_if(bare, [](char c) { return c == '[' || c == ']'; }) > 0;
  CLI::Option* option = app_->add_option(bare, value, help)->default_str(value);
  if (!optional) required_if_positional(option);
}

void Arguments::add(const std::string& name, std::vector<std::string>& values,
                    const std::string& help) {
  CLI::Option* option = required_if_positional(app_->add_option(name, values, help));
  option->allow_extra_args(option->get_positional());
}

void Arguments::add(const std::string& name, bool& flag, const std::string& help) {
  app_->add_flag(name, flag, help);
}

void Arguments::add(const std::string& name, double& value, const std::string& help) {
  app_->add_option(name, value, help)->capture_default_str();
}

void Arguments::add(const std::string& name, std::uint64_t& value, const std::string& help,
                    std::uint64_t least, std::uint64_t most, const std::string& group) {
  const auto store = [=, &value](const std::string& text) {
    value = whole_number(name, text, least, most);
  };
  app_->add_option_function<std::string>(name, store, help)
      ->type_name("N")
      ->default_str(std::to_string(value))
      ->group(group);
}

void Arguments::add(const std::string& name, std::optional<std::uint64_t>& value,
                    const std::string& help) {
  const auto store = [name, &value](const std::string& text) {
    value = whole_number(name, text, 0, UINT64_MAX);
  };
  app_->add_option_function<std::string>(name, store, help)->type_name("N");
}

void Arguments::add_choice(const std::string& name, std::string& value,
                           const std::vector<std::string>& choices, const std::string& help) {
  if (value.empty()) value = choices.front();
  app_->add_option(name, value, help)->check(CLI::IsMember(choices))->default_str(value);
}

Registration::Registration(const Command& command) {
  commands().emplace(command.name, command);
}

ExitCode run(int argc, char** argv) {
  handle_sudden_ends();
  try {
    return dispatch(argc, argv);
  } catch (const InputError& error) {
    print_error(error);
    return ExitCode::BadInput;
  } catch (const std::bad_alloc&) {
    print_error({{}, "out of memory"});
  } catch (const std::exception& error) {
    print_error({{},
                 fmt::format("internal error: {}", error.what()),
                 "this is a fault of streamproof; please report it with the input"});
  }
  return ExitCode::NoAnswer;
}

}  // namespace streamproof::cli
