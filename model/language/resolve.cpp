#include "model/language/resolve.hpp"

#include <algorithm>

#include "model/order/clocks.hpp"
#include "model/schedule/program_pool.hpp"

namespace streamproof::spec {
namespace {

class Resolver {
 public:
  Resolver(const Instance& instance, const Chooser& chooser)
      : instance_(instance), chooser_(chooser) {}

  Schedule resolve() {
    const Limits& limits = instance_.limits();
    std::vector<std::shared_ptr<const Program>> programs(instance_.ranks());
    ProgramPool pool;
    std::uint64_t steps = 0;
    for (RankId rank = 0; rank < programs.size(); ++rank) {
      if (programs[rank]) continue;
      Program program = pool.blank();
      Interpreter interpreter(instance_, rank, program);
      run(rank, interpreter, program);
      const bool chose_alone =
          chooser_ && std::any_of(program.choices.begin(), program.choices.end(),
                                  [](const Choice& choice) { return !choice.shared; });
      programs[rank] = pool.intern(std::move(program));
      limits.steps.enforce(steps += interpreter.steps(), instance_.path());
      limits.operations.enforce(pool.calls(), instance_.path());
      if (chose_alone) continue;
      for (const RankId like : instance_.ranks_like(rank, interpreter.learned())) {
        if (!programs[like]) programs[like] = programs[rank];
      }
    }
    return instance_.assemble(programs);
  }

 private:
  struct SharedChoice {
    std::uint32_t outcome;
    std::uint32_t outcomes;
    Choice::Kind kind;
  };

  void run(RankId rank, Interpreter& interpreter, Program& program) {
    std::optional<Clocks> clocks;
    std::size_t shared = 0;
    while (const std::optional<Question> question = interpreter.run(program)) {
      if (question->kind == Choice::Kind::Query) {
        if (!clocks) clocks.emplace(program, instance_.limits().memory_bytes);
        clocks->advance();
        if (clocks->host_follows(question->event)) {
          interpreter.answer_known();
          continue;
        }
      }
      const auto ask = [&] {
        return chooser_ ? chooser_(rank, program.choices.size(), *question) : 0;
      };
      if (!question->shared) {
        interpreter.answer(ask(), program);
        continue;
      }
      if (shared == agreed_.size()) agreed_.push_back({ask(), question->outcomes, question->kind});
      if (agreed_[shared].outcomes != question->outcomes ||
          agreed_[shared].kind != question->kind) {
        refuse_unequal_choice(instance_, question->statement);
      }
      interpreter.answer(agreed_[shared++].outcome, program);
    }
  }

  const Instance& instance_;
  const Chooser& chooser_;
  std::vector<SharedChoice> agreed_;
};

}  // namespace

Schedule resolve(const Instance& instance, const Chooser& chooser) {
  return Resolver(instance, chooser).resolve();
}

void refuse_unequal_choice(const Instance& instance, StatementId statement) {
  throw InputError(instance.location(statement), "the ranks cannot agree on this choice",
                   "with `same=True`, the n-th such call must be of one function, over a list of "
                   "one length, on every rank");
}

}  // namespace streamproof::spec
