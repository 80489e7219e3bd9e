// What the figures of one page share: its words, its limits and the graph of the latest run.
#pragma once

#include <map>
#include <memory>

#include "checker/simulate/example_scheduler.hpp"
#include "report/timeline/figure_selector.hpp"
#include "report/timeline/scene.hpp"

namespace streamproof::report::timeline {

class RenderContext {
 public:
  RenderContext(Page& page, const PageLimits& limits) : strings_(page), limits_(limits) {}

  StringTable& strings() { return strings_; }
  const PageLimits& limits() const { return limits_; }

  // Of what is drawn next. Less severe figures do not count against its share of the page's limits.
  void set_priority(Priority priority) { priority_ = priority; }

  // Valid until the next call. Null, with a note on the figure, if the run is past a limit.
  const example::ExampleScheduler* scheduler(const std::shared_ptr<const Schedule>& run,
                                             Figure& figure);
  const example::ExampleScheduler* scheduler(const std::shared_ptr<const Schedule>& run,
                                             const SymmetryClasses& symmetry, Figure& figure);

  // Adds a scene within the page's limits.
  Scene& draw(ScenePlan plan, Figure& figure, std::string_view title, Severity severity,
              std::string_view caption);

 private:
  struct LimitsUsed {
    std::uint64_t calls = 0;
    std::size_t bars = 0;
  };

  LimitsUsed used() const;

  StringTable strings_;
  PageLimits limits_;
  std::unique_ptr<example::ExampleScheduler> scheduler_;
  Priority priority_ = Priority::Error;
  std::map<Priority, LimitsUsed> used_;
};

// A plan with the run's graph and times. The run must outlive it.
ScenePlan plan_of(const example::ExampleRun& run);

// `all_reduce on reduction (b=0)`, and its line.
void add_key(Figure& figure, char letter, const Schedule& run, const Operation& op,
             StringTable& strings, std::string_view prefix = {});

// Widens the focus of each scene to that of the widest.
void share_scale(Figure& figure);

}  // namespace streamproof::report::timeline
