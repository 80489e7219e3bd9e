// Decides what a page shows, and in which order: the most severe results and figures come first.
// Results arrive one at a time and are not kept, so a figure takes a less severe one's place.
#pragma once

#include <map>
#include <string_view>

#include "report/timeline/page.hpp"

namespace streamproof::report::timeline {

enum class Priority : std::uint8_t {
  Fine,
  Warning,
  Known,         // an error that a baseline or the old input has too
  Inconclusive,  // there is no answer
  Strict,        // a warning that fails the command
  Error,
};

class FigureSelector {
 public:
  FigureSelector(Page& page, const PageLimits& limits) : page_(&page), limits_(limits) {}

  // Counts the latest section in the total, as one that is `outcome`. All or none are counted.
  void count(Priority priority, const std::string& outcome);

  // In the latest section, and valid until the next call. Null if the page is full of figures that
  // are as severe. Figures of runs leave half of it to those of findings.
  Figure* place(Figure figure, Priority priority, bool of_run);

  // Nothing may be added after it.
  void close();

 private:
  struct Slot {
    std::size_t section;
    std::size_t figure;
    Priority priority;
    bool of_run;
  };

  bool evict_lower_priority(Priority priority, bool only_runs);
  void keep_within_bars();
  void add_total_section();

  Page* page_;
  PageLimits limits_;
  std::vector<Slot> slots_;
  std::size_t left_out_ = 0;
  std::vector<Priority> priorities_;  // of each section
  std::map<std::pair<Priority, std::string>, std::size_t, std::greater<>> outcomes_;
};

}  // namespace streamproof::report::timeline
