#include "checker/check/choices/paths.hpp"

#include <map>
#include <set>

#include "checker/check/choices/history.hpp"
#include "checker/check/choices/ordering_state.hpp"
#include "checker/check/occurrences/finder.hpp"
#include "support/random.hpp"

namespace streamproof {
namespace {

constexpr std::uint64_t kWordsOfBranch = 200;  // what a saved state costs beyond its variables
constexpr std::uint64_t kStepsForEachEffort = 8;
constexpr std::uint64_t kMostReentries = 2000;  // of a state, only to make a count exact
constexpr std::uint64_t kBytesForEachWord =
    24;  // of an interpreter's state, for each word of its key

// A depth-first search of one rank's choices.
class PathSearch {
 public:
  // In `lockstep` it is assumed that all ranks take one path, so that states may merge whatever
  // they have communicated. `valid` says afterwards whether that was so.
  PathSearch(const spec::Instance& instance, RankId rank, const PathOptions& options, bool lockstep,
             ProgramPool& pool, Budget& budget)
      : instance_(instance),
        rank_(rank),
        merge_after_(options.merge_after),
        ordered_(options.ordered),
        finder_(options.finder),
        lockstep_(lockstep),
        pool_(pool),
        budget_(budget),
        program_(pool.blank()) {}

  void run() {
    spec::Interpreter first(instance_, rank_, program_);
    declared_buffers_ = static_cast<BufferId>(program_.buffers.size());
    descend(first);
    first_steps = first.steps();
    budget_.spend(first_steps / kStepsForEachEffort);
    while (!branches_.empty() && valid) {
      if (exhausted()) return;
      ChoicePoint& branch = branches_.back();
      spec::Interpreter interpreter = branch.interpreter;
      program_.truncate(branch.extent);
      analysis_.reset();
      history_.reset();
      interpreter.answer(branch.next, program_);
      budget_.spend(branch.words / 2);
      if (++branch.next == branch.outcomes) {
        stacked_words_ -= branch.words;
        branches_.pop_back();
      }
      const std::uint64_t steps = interpreter.steps();
      descend(interpreter);
      budget_.spend(2 * program_.calls.size() +
                    (interpreter.steps() - steps) / kStepsForEachEffort);
    }
  }

  std::vector<Path> paths;
  spec::RankFacts learned;
  std::uint64_t first_steps = 0;
  bool complete = true;
  bool merged = false;
  bool valid = true;

 private:
  struct ChoicePoint {
    spec::Interpreter interpreter;
    Program::Extent extent;
    std::uint64_t words;
    std::uint32_t outcomes;
    std::uint32_t next = 1;
  };

  struct VisitedState {
    std::size_t depth = 0;  // the number of choices that led there
    std::map<FindingKey, std::uint64_t> counts;
  };

  void descend(spec::Interpreter& interpreter) {
    while (const std::optional<spec::Question> question = next_choice(interpreter)) {
      if (question->outcomes > 1) {
        if (lockstep_ && !question->shared && instance_.ranks() > 1) valid = false;
        if (!valid) return;
        if (exhausted()) return finish_at_random(interpreter, *question);
        const spec::StateKey key = interpreter.key();
        if (merge_after_ && ++choices_ > *merge_after_ && !enter_state(key, interpreter, *question))
          return;
        const std::uint64_t words = kWordsOfBranch + key.words.size();
        branches_.push_back({interpreter, program_.extent(), words, question->outcomes});
        stacked_words_ += words;
        budget_.spend(words / 2);
      }
      interpreter.answer(0, program_);
    }
    keep(interpreter);
  }

  // False, and the path is ended, if the state has been entered before.
  bool enter_state(const spec::StateKey& key, spec::Interpreter& interpreter,
                   const spec::Question& question) {
    const Digest state = digest_of(key);
    const std::size_t depth = program_.choices.size();
    const auto [place, fresh] = visited_.try_emplace(state);
    VisitedState& visit = place->second;
    const bool loops =
        !fresh && visit.depth < std::min(depth, trail_.size()) && trail_[visit.depth] == state;
    trail_.resize(depth + 1);
    trail_[depth] = state;
    const bool more_often = raise_counts(visit);
    if (fresh || (more_often && !loops && ++reentries_ <= kMostReentries)) {
      visit.depth = depth;
      return true;
    }
    merged = true;
    learned.add(interpreter.learned());
    // A loop is followed to its end too, in case it has none.
    if (note_facts() || loops) finish_at_random(interpreter, question);
    return false;
  }

  // Whether this path has had some error more often than any other that came to the state.
  bool raise_counts(VisitedState& visit) {
    bool raised = false;
    for (const auto& [key, finding] : analysis().report().findings.all()) {
      if (!is_error(key.kind)) break;
      std::uint64_t& most = visit.counts[key];
      raised = raised || finding.count > most;
      most = std::max(most, finding.count);
    }
    return raised;
  }

  // First outcomes could loop for ever, as in `while choose([True, False])`.
  void finish_at_random(spec::Interpreter& interpreter, const spec::Question& pending) {
    for (std::optional<spec::Question> question = pending; question;
         question = next_choice(interpreter)) {
      interpreter.answer(static_cast<std::uint32_t>(random_.below(question->outcomes)), program_);
    }
    keep(interpreter);
  }

  std::optional<spec::Question> next_choice(spec::Interpreter& interpreter) {
    std::optional<spec::Question> question = interpreter.run(program_);
    while (question && question->kind == Choice::Kind::Query &&
           analysis().clocks().host_follows(question->event)) {
      interpreter.answer_known();
      question = interpreter.run(program_);
    }
    const Limit& operations = instance_.limits().operations;
    if (question && program_.choices.size() >= operations.value)
      operations.refuse(instance_.location(question->statement));
    return question;
  }

  void keep(const spec::Interpreter& interpreter) {
    learned.add(interpreter.learned());
    if (program_.choices.empty()) {  // the only path, and perhaps a very long one
      paths.push_back({pool_.intern(std::move(program_))});
      return;
    }
    Digest signature = history().communication();
    if (instance_.has_sum_assertions()) signature.add(has_error());
    if (merge_after_ && choices_ > *merge_after_) note_facts();
    paths.push_back({pool_.intern(program_), signature});
    budget_.spend(2 * program_.calls.size() + program_.choices.size());
  }

  Digest digest_of(const spec::StateKey& key) {
    const OrderingState ordering = ordering_state(program_, analysis(), key, finder_ != nullptr);
    budget_.spend(ordering.effort);
    Digest digest = ordering.digest;
    for (const std::uint64_t word : key.words) digest.add(word);
    const History& past = history();
    if (!lockstep_) {
      digest.add(past.communication(), past.shared_choices(),
                 past.communication_clocks(key.events));
    }
    if (!instance_.has_sum_assertions()) return digest;
    // A sum is judged only in a run without other errors.
    digest.add(past.asserted(), has_error());
    for (BufferId b = 0; b < declared_buffers_; ++b) digest.add(past.contents(b));
    for (const BufferId block : key.blocks) digest.add(past.contents(block));
    budget_.spend(declared_buffers_ / 4);
    return digest;
  }

  // Whether this path has shown anything that no path kept so far has.
  bool note_facts() {
    const std::size_t before = found_.size() + useful_waits_.size();
    const RankReport& report = analysis().report();
    for (const auto& [key, finding] : report.findings.all()) found_.insert(key);
    useful_waits_.insert(report.useful_waits.begin(), report.useful_waits.end());
    const bool occurs =
        finder_ != nullptr && has_error() && finder_->is_first_to_show(program_, shown_);
    return occurs || found_.size() + useful_waits_.size() > before;
  }

  bool exhausted() {
    const Limits& limits = instance_.limits();
    const bool full = pool_.calls() > limits.operations.value / 2 ||
                      stacked_words_ * kBytesForEachWord > limits.memory_bytes.value;
    if (budget_.spent() || full) complete = false;
    return !complete;
  }

  bool has_error() { return analysis().report().findings.has_error(); }

  // These two follow the present path, and begin again when the search goes back.
  const RankAnalysis& analysis() {
    if (!analysis_) analysis_.emplace(program_, instance_.limits(), nullptr, true);
    analysis_->advance();
    return *analysis_;
  }
  const History& history() {
    if (!history_) {
      history_.emplace(program_,
                       History::Scope{instance_.has_sum_assertions(), ordered_, lockstep_},
                       instance_.limits());
    }
    history_->advance();
    if (lockstep_ && history_->has_messages()) valid = false;
    return *history_;
  }

  const spec::Instance& instance_;
  RankId rank_;
  std::optional<std::uint64_t> merge_after_;
  bool ordered_;
  OccurrenceFinder* finder_;
  bool lockstep_;
  ProgramPool& pool_;
  Budget& budget_;

  Program program_;
  BufferId declared_buffers_ = 0;
  std::optional<RankAnalysis> analysis_;
  std::optional<History> history_;
  std::vector<ChoicePoint> branches_;
  std::uint64_t stacked_words_ = 0;
  std::uint64_t choices_ = 0;
  std::map<Digest, VisitedState> visited_;
  std::uint64_t reentries_ = 0;
  std::vector<Digest> trail_;  // the states of the present path, by their depth
  std::set<FindingKey> found_;
  OccurrenceFinder::Identities shown_;
  std::set<StatementId> useful_waits_;
  Random random_{0};
};

}  // namespace

Paths enumerate_paths(const spec::Instance& instance, const PathOptions& options, ProgramPool& pool,
                      Budget& budget) {
  const Limits& limits = instance.limits();
  Paths all;
  std::vector<bool> done(instance.ranks());
  std::map<std::vector<const Program*>, std::size_t> classes;
  std::uint64_t steps = 0;
  const std::uint64_t calls_before = pool.calls();
  for (RankId rank = 0; rank < instance.ranks(); ++rank) {
    if (done[rank]) continue;
    std::optional<PathSearch> search;
    std::vector<RankId> like;
    for (bool lockstep = rank == 0 && options.merge_after && instance.has_choices();;
         lockstep = false) {
      search.emplace(instance, rank, options, lockstep, pool, budget).run();
      like = instance.ranks_like(rank, search->learned);
      const bool one_path = search->paths.size() == 1 && !search->merged;
      if (!lockstep || (search->valid && (one_path || like.size() == instance.ranks()))) break;
    }
    limits.steps.enforce(steps += search->first_steps, instance.path());
    limits.operations.enforce(pool.calls() - calls_before, instance.path());
    all.complete = all.complete && search->complete;
    all.merged = all.merged || search->merged;

    std::vector<const Program*> programs;
    for (const Path& path : search->paths) programs.push_back(path.program.get());
    const auto [place, fresh] = classes.try_emplace(std::move(programs), all.classes.size());
    if (fresh) all.classes.push_back({{}, std::move(search->paths)});
    for (const RankId other : like) {
      if (!done[other]) all.classes[place->second].ranks.push_back(other);
      done[other] = true;
    }
  }
  for (RankClass& found : all.classes) std::sort(found.ranks.begin(), found.ranks.end());
  return all;
}

}  // namespace streamproof
