// Turns the results of `check`, `gate` and `test` into a Review.
#pragma once

#include <string>
#include <vector>

#include "report/ci/review.hpp"
#include "report/text/finding_text.hpp"
#include "support/error.hpp"

namespace streamproof {
struct CheckResult;
struct KnownFinding;
struct StaleEntry;
struct Trial;
}  // namespace streamproof

namespace streamproof::report {

struct GateEntry;
struct GateReport;

class Reviewer {
 public:
  Reviewer(std::string command, std::string version);

  // With `strict`, warnings are errors.
  void add_check(const Heading& heading, const CheckResult& result,
                 const std::vector<KnownFinding>& known, const AdviceByCause& advice, bool strict);
  void add_stale(const std::vector<StaleEntry>& stale, const std::string& baseline);
  void add_gate(const GateReport& report);
  void add_trial(const std::string& input, const Trial& trial);
  void add_refusal(const InputError& error);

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
