// Runs a few lines of spec, and gives what they emit or the error as text.
#pragma once

#include <array>
#include <string>

#include <fmt/core.h>

#include "model/language/spec.hpp"
#include "model/language/vm/interpreter.hpp"

namespace streamproof::testing {

// The first line of `program` is line 6.
inline std::string with_header(const std::string& program) {
  return "ranks: 4\n"
         "streams: [side]\n"
         "groups: {tp: rank // 2}\n"
         "buffers: {x: {size: 8, dtype: u8}, y: {size: 8, dtype: u8}, h: {size: 8, dtype: u8, "
         "memory: pinned}}\n"
         "program:\n" +
         program + "\n";
}

struct RankRun {
  explicit RankRun(const std::string& text, RankId rank = 0, const spec::Settings& settings = {},
                   const Limits& limits = {})
      : instance(spec::Spec::parse(text, "t.yaml", limits).instantiate(settings)),
        interpreter(instance, rank, program),
        question(interpreter.run(program)) {}

  RankRun& answer(std::uint32_t outcome) {
    interpreter.answer(outcome, program);
    question = interpreter.run(program);
    return *this;
  }

  std::string name(NameId id) const { return std::string(instance.symbols()->name(id)); }

  // One call as `name@stream`, then its accesses. What is no work has its kind in front.
  std::string describe(CallId id) const {
    constexpr std::array<std::string_view, 13> kKinds{
        "record",      "wait-stream", "wait-event", "stream-sync", "event-sync",
        "device-sync", "query",       "allocate",   "mark",        "free",
        "release",     "sum",         "abort"};
    const Call& call = program.calls[id];
    std::string text = call.implicit ? "~" : "";
    text += call.is_work()
                ? name(call.name)
                : kKinds.at(static_cast<int>(call.kind) - static_cast<int>(CallKind::Record));
    if (!program.is_host(call.stream)) text += "@" + name(program.streams[call.stream].name);
    if (call.held) text += " held";
    for (const Access& access : program.accesses_of(id)) {
      text += fmt::format(" {}({} {}:{})", "RWUAI"[static_cast<int>(access.mode)],
                          name(program.buffers[access.buffer].name), access.begin, access.end);
    }
    return text;
  }

  std::string calls() const {
    std::string text;
    for (CallId id = 0; id < program.calls.size(); ++id)
      text += (id > 0 ? "; " : "") + describe(id);
    return text;
  }

  spec::Instance instance;
  Program program;
  spec::Interpreter interpreter;
  std::optional<spec::Question> question;
};

// The calls of a whole spec, or `LINE:COLUMN: message | help`.
inline std::string outcome_of(const std::string& text, RankId rank = 0,
                              const spec::Settings& settings = {}, const Limits& limits = {}) {
  try {
    return RankRun(text, rank, settings, limits).calls();
  } catch (const InputError& error) {
    return fmt::format("{}:{}: {}{}{}", error.where().line, error.where().column, error.what(),
                       error.help().empty() ? "" : " | ", error.help());
  }
}

inline std::string run(const std::string& program, RankId rank = 0) {
  return outcome_of(with_header(program), rank);
}

}  // namespace streamproof::testing
