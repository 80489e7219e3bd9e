// Turns the reports of `check`, `gate` and `test` into a CiReport.
#pragma once

#include <string>

#include "api/streamproof.hpp"
#include "report/ci/ci_report.hpp"

namespace streamproof::report {

class CiReportBuilder {
 public:
  CiReportBuilder(std::string command, std::string version);

  void add(const CheckReport& report);
  void add(const BaselineReport& report);
  void add(const GateReport& report);
  void add(const TestReport& report);
  void add(const InputError& error);

  const CiReport& ci_report() const { return ci_report_; }

 private:
  Annotation about_input(const std::string& input, std::string rule, AnnotationLevel level,
                         std::string message);
  void add_caveats(CiResult& ci_result, const CheckResult& result);
  void add_gate_remarks(CiResult& ci_result, const GateEntry& entry, const GateReport& report);

  Repository repository_;
  CiReport ci_report_;
};

}  // namespace streamproof::report
