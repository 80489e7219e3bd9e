// Turns the reports of `check`, `gate` and `test` into a Review.
#pragma once

#include <string>
#include <vector>

#include "api/streamproof.hpp"
#include "report/ci/review.hpp"

namespace streamproof::report {

class Reviewer {
 public:
  Reviewer(std::string command, std::string version);

  void add(const CheckReport& report);
  void add(const BaselineReport& report);
  void add(const GateReport& report);
  void add(const TestReport& report);
  void add(const InputError& error);

  const Review& review() const { return review_; }

 private:
  Annotation about_input(const std::string& input, std::string rule, Annotation::Level level,
                         std::string headline);
  void add_caveats(ReviewedResult& reviewed, const CheckResult& result);
  void add_gate_remarks(ReviewedResult& reviewed, const GateEntry& entry, const GateReport& report);

  Repository repository_;
  Review review_;
};

}  // namespace streamproof::report
