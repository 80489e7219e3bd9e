#include "cli/check_formats.hpp"

#include <nlohmann/json.hpp>

#include "checker/simulate/race_timing.hpp"
#include "report/baseline_report.hpp"
#include "report/ci/reviewer.hpp"
#include "report/text/check_report.hpp"
#include "report/text/finding_line.hpp"
#include "report/timeline/page_builder.hpp"
#include "report/timing_notes.hpp"

namespace streamproof::cli {
namespace {

class CheckAsText : public CheckFormat {
 public:
  explicit CheckAsText(report::Style style) : style_(style) {}

  std::string add(const Checked& checked) override {
    return report::known_text(checked.known, style_) + report::check_text(checked.input.heading,
                                                                          checked.result, style_,
                                                                          checked.timed_advice());
  }

  std::string finish(const std::vector<StaleEntry>& stale) override {
    return report::stale_text(stale, style_);
  }

 private:
  report::Style style_;
};

class CheckAsJson : public CheckFormat {
 public:
  std::string add(const Checked& checked) override {
    results_.push_back(report::check_json(checked.input.heading, checked.result, checked.advice));
    report::add_known_json(results_.back(), checked.known);
    return {};
  }

  std::string finish(const std::vector<StaleEntry>& stale) override {
    return report::json_document(std::move(results_), {{"stale", report::to_json(stale)}});
  }

 private:
  report::Json results_ = report::Json::array();
};

class CheckAsReview : public CheckFormat {
 public:
  CheckAsReview(ReviewWriter writer, CheckFormatOptions options)
      : writer_(writer), options_(std::move(options)) {}

  std::string add(const Checked& checked) override {
    reviewer_.add_check(checked.input.heading, checked.result, checked.known,
                        checked.timed_advice(), options_.strict);
    return {};
  }

  std::string finish(const std::vector<StaleEntry>& stale) override {
    reviewer_.add_stale(stale, options_.baseline);
    return writer_(reviewer_.review());
  }

 private:
  ReviewWriter writer_;
  CheckFormatOptions options_;
  report::Reviewer reviewer_{"check", STREAMPROOF_VERSION};
};

class CheckAsPicture : public CheckFormat {
 public:
  CheckAsPicture(report::picture::Medium medium, bool strict)
      : page_builder_(medium, "check", strict) {}

  std::string add(const Checked& checked) override {
    const Input& input = checked.input;
    if (input.spec) page_builder_.add_file(input.heading.input, input.spec->text());
    page_builder_.add_check(input.heading, checked.result, checked.timed_advice(),
                            [&] { return input.resolve(); });
    for (const KnownFinding& known : checked.known) {
      page_builder_.add_note("known " + report::finding_line(known.finding) +
                             "; the baseline's reason: " + known.reason);
    }
    return {};
  }

  std::string finish(const std::vector<StaleEntry>& stale) override {
    for (const StaleEntry& entry : stale)
      page_builder_.add_page_note("the baseline's entry " + report::stale_words(entry));
    return page_builder_.write();
  }

 private:
  report::picture::PageBuilder page_builder_;
};

}  // namespace

const report::AdviceByCause& Checked::timed_advice() const {
  if (!timed) {
    timed = advice;
    report::add_threshold_notes(result.findings, firing_thresholds(result.findings), *timed);
  }
  return *timed;
}

std::vector<std::string> own_check_formats() {
  return {"text", "json", "html", "svg"};
}

std::unique_ptr<CheckFormat> make_check_format(const Output& output,
                                               const CheckFormatOptions& options) {
  if (const ReviewWriter writer = review_writer(output.format())) {
    return std::make_unique<CheckAsReview>(writer, options);
  }
  if (const auto medium = report::picture::medium_of(output.format())) {
    return std::make_unique<CheckAsPicture>(*medium, options.strict);
  }
  if (output.format() == "json") return std::make_unique<CheckAsJson>();
  return std::make_unique<CheckAsText>(output.style());
}

}  // namespace streamproof::cli
