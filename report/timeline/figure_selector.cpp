#include "report/timeline/figure_selector.hpp"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"

namespace streamproof::report::timeline {

void FigureSelector::count(Priority priority, const std::string& outcome) {
  priorities_.push_back(priority);
  ++outcomes_[{priority, outcome}];
}

Figure* FigureSelector::place(Figure figure, Priority priority, bool of_run) {
  const std::size_t runs =
      std::count_if(slots_.begin(), slots_.end(), [](const Slot& slot) { return slot.of_run; });
  const bool runs_full = of_run && runs == limits_.figures / 2;
  if (runs_full || slots_.size() == limits_.figures) {
    ++left_out_;
    if (!evict_lower_priority(priority, runs_full)) return nullptr;
  }
  std::vector<Figure>& figures = page_->sections.back().figures;
  slots_.push_back({page_->sections.size() - 1, figures.size(), priority, of_run});
  return &figures.emplace_back(std::move(figure));
}

// The lightest figure goes, and of those the latest.
bool FigureSelector::evict_lower_priority(Priority priority, bool only_runs) {
  auto lightest = slots_.end();
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    if (slot->priority >= priority || (only_runs && !slot->of_run)) continue;
    if (lightest == slots_.end() || slot->priority <= lightest->priority) lightest = slot;
  }
  if (lightest == slots_.end()) return false;
  const Slot gone = *lightest;
  std::vector<Figure>& figures = page_->sections[gone.section].figures;
  figures.erase(figures.begin() + static_cast<std::ptrdiff_t>(gone.figure));
  for (auto slot = slots_.erase(lightest); slot != slots_.end(); ++slot) {
    if (slot->section == gone.section) --slot->figure;
  }
  return true;
}

// A figure was drawn in full if the more severe ones that came after it had not yet taken the room.
void FigureSelector::keep_within_bars() {
  constexpr std::size_t kWindow = 4 * PageLimits::kFewBars;  // with its marks and rows of memory
  std::stable_sort(slots_.begin(), slots_.end(),
                   [](const Slot& a, const Slot& b) { return a.priority > b.priority; });
  std::size_t used = 0;
  for (const Slot& slot : slots_) {
    Figure& figure = page_->sections[slot.section].figures[slot.figure];
    std::size_t bars = 0;
    for (const Scene& scene : figure.scenes) bars += scene.bars.size();
    if (used >= limits_.page_bars && bars > kWindow * figure.scenes.size()) {
      figure.scenes.clear();
      figure.notes.emplace_back("not drawn: graver results have filled the page");
    }
    used += bars;
  }
}

void FigureSelector::add_total_section() {
  std::vector<std::size_t> order(priorities_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](std::size_t a, std::size_t b) { return priorities_[a] > priorities_[b]; });
  const std::string totals = join(outcomes_, ", ", [](const auto& outcome) {
    return fmt::format("{} {}", outcome.second, outcome.first.second);
  });
  const Section& worst = page_->sections[order.front()];
  std::vector<Section> sections{
      {counted(order.size(), "result"), worst.verdict, worst.severity, totals}};
  for (const std::size_t s : order) sections.push_back(std::move(page_->sections[s]));
  page_->sections = std::move(sections);
}

void FigureSelector::close() {
  keep_within_bars();
  if (priorities_.size() > 1) add_total_section();
  if (left_out_ == 0) return;
  page_->notes.insert(
      page_->notes.begin(),
      fmt::format("not drawn: {}, past the limit for one page; give fewer inputs to see them",
                  counted(left_out_, "more picture")));
}

}  // namespace streamproof::report::timeline
