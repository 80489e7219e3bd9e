#include "fuzz/questions.hpp"

#include <stdexcept>

#include <nlohmann/json.hpp>

#include "checker/machine/witness.hpp"
#include "report/diagnosis.hpp"
#include "report/simulate_report.hpp"
#include "report/text/check_report.hpp"
#include "report/text/error_text.hpp"
#include "report/witness_report.hpp"
#include "traces/counterexample/file.hpp"

namespace streamproof::fuzz {
namespace {

constexpr std::uint64_t kSmallBudget = 2000;

// The checker too may refuse an input: a spec's mistakes show only when it runs.
template <class Question>
void answer_or_refuse(Question question) {
  try {
    question();
  } catch (const InputError& error) {
    report::error_text(error, {});
  }
}

// The reports cost more than all the rest, so a quarter of the inputs go through them.
bool gets_reports(const Schedule& run) {
  return (run.symbols->name_bytes() + run.program_of(0).calls.size()) % 4 == 0;
}

// The reader of counterexamples checks every invariant of a schedule, and so of the other readers.
void store_first_error(const CheckResult& result) {
  if (result.findings.empty() || !is_error(result.findings.front().kind)) return;
  const Counterexample made = make_counterexample(result.findings.front(), "input", {});
  try {
    traces::parse_counterexample(traces::counterexample_text(made), "stored");
  } catch (const InputError& error) {
    throw std::logic_error(std::string("a counterexample does not read back: ") + error.what());
  }
}

void follow_check(const CheckResult& result, const RunSource& source, const Limits& limits) {
  SimulationReportOptions options{.limits = limits};
  options.simulate.budget = kSmallBudget;
  const SimulationReport simulated = report_simulation(source, result, options);
  if (!gets_reports(*simulated.run)) return;
  store_first_error(result);
  report::check_text({}, result, {});
  report::check_json({}, result);
  report::simulate_text({}, simulated, {});
  report::simulate_json({}, simulated);
}

}  // namespace

void ask_about(const spec::Instance& instance) {
  const auto resolve = [&](const spec::Chooser& chooser) {
    return std::make_shared<const Schedule>(spec::resolve(instance, chooser));
  };
  answer_or_refuse([&] {
    follow_check(check(instance, {.budget = kSmallBudget, .merge_after = 4}), resolve,
                 instance.limits());
  });
}

void ask_about(const std::shared_ptr<const Schedule>& schedule, const Limits& limits) {
  const auto same = [&](const spec::Chooser&) { return schedule; };
  answer_or_refuse([&] { follow_check(check(schedule, limits), same, limits); });
}

void ask_about(const Counterexample& counterexample, const Limits& limits) {
  answer_or_refuse([&] {
    if (flaw_in_witness(counterexample)) return;
    report::witness_text(counterexample, {}, true);
    if (gets_reports(*counterexample.finding.run)) report::witness_json(counterexample);
  });
  ask_about(counterexample.finding.run, limits);
}

void ask_about(const HungJob& job) {
  answer_or_refuse([&] {
    const Diagnosis diagnosis = diagnose(job);
    report::diagnosis_text(job, diagnosis, {});
    if (gets_reports(*job.schedule)) report::diagnosis_json(job, diagnosis);
  });
}

}  // namespace streamproof::fuzz
