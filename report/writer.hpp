// Every format of a report, behind one interface.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>

#include "api/streamproof.hpp"
#include "report/text/style.hpp"

namespace streamproof::report {

struct WitnessReport {
  Counterexample counterexample;
  bool whole = false;  // otherwise text shows only the last steps of a long one
};

// An InputError is the report of a command that did not finish.
using AnyReport =
    std::variant<const CheckReport*, const BaselineReport*, const TestReport*, const TestSummary*,
                 const ExploreReport*, const WitnessReport*, const TimingReport*, const GateReport*,
                 const FixReport*, const AuditReport*, const ReplayReport*, const DiagnosisReport*,
                 const InputError*>;

// Each function gives the next part of the output, which may be empty.
class Writer {
 public:
  virtual ~Writer() = default;

  virtual std::string add(AnyReport report) = 0;  // ignores a kind that its format does not have
  virtual std::string finish() = 0;
};

struct WriterOptions {
  std::string command;
  std::string version;
  Style style;
};

struct Format {
  std::string_view name;
  bool shows_thresholds;  // these two say what api::Options has to ask for
  bool shows_timelines;
  bool (*has)(AnyReport kind);  // the pointer may be null
  std::unique_ptr<Writer> (*open)(const WriterOptions& options);
};

std::span<const Format> formats();  // text comes first
const Format& perfetto_format();    // it has a flag of its own

}  // namespace streamproof::report
