// Gathers the results of one command as pictures, and writes them out.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "checker/check/check.hpp"
#include "report/heading.hpp"
#include "report/text/finding_text.hpp"

namespace streamproof {
struct SimulationReport;
}

namespace streamproof::report {

struct GateReport;
struct ReplayResult;

namespace picture {

struct Page;

enum class Medium : std::uint8_t { Html, Svg, Perfetto };

std::optional<Medium> medium_of(std::string_view format);  // of a `--format`

class PageBuilder {
 public:
  // With `strict`, a warning fails a check.
  PageBuilder(Medium medium, std::string_view command, bool strict = false);
  PageBuilder(const PageBuilder&) = delete;
  PageBuilder& operator=(const PageBuilder&) = delete;
  ~PageBuilder();

  // The text of a spec, so that a source line comes with those around it.
  void add_file(const std::string& name, std::string_view content);

  // `first_run` is called only if there is no finding to draw.
  void add_check(const Heading& heading, const CheckResult& result, const AdviceByCause& advice,
                 const std::function<std::shared_ptr<const Schedule>()>& first_run);
  void add_simulation(const Heading& heading, const SimulationReport& timing,
                      const AdviceByCause& advice);  // which has kept its timeline
  void add_gate(const GateReport& report);
  void add_replay(const ReplayResult& result);
  void add_note(std::string_view note);  // to the latest result
  void add_page_note(std::string_view note);

  const Page& page() const;  // so far, in the order of arrival
  std::string write();       // once, after the last result

 private:
  class Pages;

  std::unique_ptr<Pages> pages_;
};

}  // namespace picture
}  // namespace streamproof::report
