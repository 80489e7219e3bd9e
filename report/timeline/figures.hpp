// The scenes of findings and of timed runs.
#pragma once

#include <span>

#include "checker/simulate/example_faults.hpp"
#include "checker/simulate/race_timing.hpp"
#include "report/timeline/render_context.hpp"

namespace streamproof::report::timeline {

// Each adds scenes, and their key, to a figure. `all` are the findings of the same result: the
// intended order has none of their races.
void draw_finding(const Finding& finding, std::span<const Finding> all, RenderContext& render,
                  Figure& figure);
// For a race that a replay forces: its order, in place of the corrupting one.
void draw_forced_finding(const Finding& finding, std::span<const Finding> all,
                         RenderContext& render, Figure& figure);
void draw_hang(const Finding& finding, const example::ExampleScheduler& scheduler,
               RenderContext& render, Figure& figure);

// The order that a replay tried to force on another schedule, or what that schedule makes of it.
void draw_forcing(const std::shared_ptr<const Schedule>& run, const example::CallPair& pair,
                  RenderContext& render, Figure& figure);

struct TimedRun {
  std::shared_ptr<const Schedule> run;
  const Timeline* timeline = nullptr;
  std::string title;
  std::string caption;
  std::optional<NearestPair> firing;  // a race that fires in this run
  // If the calls of `firing` do not overlap, a pair of these that does is marked in its place.
  std::span<const Finding> findings;
  std::vector<CallRef> blamed;
  std::string blame;
};

void draw_timed_run(const TimedRun& timed, RenderContext& render, Figure& figure);

// Room for the call's name on its bar.
example::MinDuration duration_for_name(const Schedule& run, CallRef call);

}  // namespace streamproof::report::timeline
