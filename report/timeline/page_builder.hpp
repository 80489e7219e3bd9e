// Gathers the reports of one command as pictures, and writes them out.
#pragma once

#include <string>
#include <string_view>

#include "api/streamproof.hpp"
#include "report/timeline/figure_selector.hpp"
#include "report/timeline/figures.hpp"

namespace streamproof::report::timeline {

enum class PageFormat : std::uint8_t { Html, Svg, Perfetto };

// The reports must have been made with api::Options::timelines.
class PageBuilder {
 public:
  PageBuilder(PageFormat format, std::string_view command);
  PageBuilder(const PageBuilder&) = delete;
  PageBuilder& operator=(const PageBuilder&) = delete;

  void add(const CheckReport& report);
  void add(const BaselineReport& report);
  void add(const TimingReport& report);
  void add(const GateReport& report);
  void add(const ReplayReport& report);

  const Page& page() const { return page_; }  // so far, in the order of arrival
  std::string finish();                       // once, after the last report

 private:
  void open(const std::string& heading, std::string_view verdict, Severity severity,
            const std::string& summary, const std::vector<Caveat>& caveats);
  Priority open_check(const Input& input, const CheckResult& result);
  Section& section() { return page_.sections.back(); }
  void add_note(std::string_view note) { section().notes.push_back(legible(note)); }

  // Null if the page has no room for it.
  Figure* add_figure(std::string_view label, Severity severity, std::string_view headline,
                     Priority priority, bool of_run = false);
  // `status` goes before the kind: `new`, `fixed`.
  void add_diagnostics(const std::vector<Diagnostic>& diagnostics, std::span<const Finding> all,
                       std::string_view status = {});
  void add_gate_entry(const GateEntry& entry, const GateOptions& options);
  void draw_simulated(const SimulatedRun& simulated, TimedRun timed, Figure& figure);
  void draw_replayed(const Replayed& replayed, Figure& figure);

  PageFormat format_;
  bool strict_ = false;
  Page page_;
  RenderContext render_;
  FigureSelector selector_;
};

}  // namespace streamproof::report::timeline
