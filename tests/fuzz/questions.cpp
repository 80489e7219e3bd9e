#include "fuzz/questions.hpp"

#include <stdexcept>

#include "checker/machine/witness.hpp"
#include "report/text/text.hpp"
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

void write_text_and_json(report::AnyReport any) {
  for (const report::Format& format : report::formats().first(2)) {
    const std::unique_ptr<report::Writer> writer = format.open({});
    writer->add(any);
    writer->finish();
  }
}

// The reports cost more than all the rest, so a quarter of the inputs go through them.
bool gets_reports(const Schedule& run) {
  return (run.symbols->name_bytes() + run.program_of(0).calls.size()) % 4 == 0;
}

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
  const CheckReport checked{{}, result, diagnostics_of(result.findings)};
  const TimingReport timed{{}, simulated};
  write_text_and_json(&checked);
  write_text_and_json(&timed);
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
    const report::WitnessReport witness{counterexample, true};
    write_text_and_json(&witness);
  });
  ask_about(counterexample.finding.run, limits);
}

void ask_about(const HungJob& job) {
  answer_or_refuse([&] {
    const DiagnosisReport diagnosis = api::diagnose(job);
    write_text_and_json(&diagnosis);
  });
}

}  // namespace streamproof::fuzz
