
#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "api/streamproof.hpp"
#include "model/order/symmetry.hpp"
#include "report/text/text.hpp"

namespace streamproof::report {
namespace {

class WitnessTable {
 public:
  WitnessTable(const Counterexample& counterexample, bool whole)
      : finding_(counterexample.finding),
        run_(*finding_.run),
        steps_(counterexample.witness),
        symmetry_(SymmetryClasses::of(run_)) {
    constexpr std::size_t kLastSteps = 40;
    if (!whole && steps_.size() > kLastSteps) first_ = steps_.size() - kLastSteps;
    choose_ranks();
    for (std::size_t i = first_; i < steps_.size(); ++i) {
      std::size_t& width = widths_[column_of(steps_[i])];
      width = std::max(width, display_width(cells_.emplace_back(cell(steps_[i]))));
    }
    for (auto& [column, width] : widths_) {
      for (const std::string& title : titles(column)) width = std::max(width, display_width(title));
    }
  }

  std::string text(const Style& style) const {
    std::string text;
    for (const std::size_t line : {0, 1}) {
      if (line == 0 && run_.ranks.size() == 1) continue;
      const auto title = [&](Column column) { return titles(column)[line]; };
      text += style(Tone::Strong, row(line == 0 ? "" : "step", title)) + '\n';
    }
    if (first_ > 0)
      text += fmt::format("  ({} before these; --all shows them)\n", counted(first_, "step"));
    for (std::size_t i = first_; i < steps_.size(); ++i) {
      const std::string line = row(std::to_string(i + 1), [&](Column column) {
        return column == column_of(steps_[i]) ? cells_[i - first_] : "";
      });
      const std::string_view note = remark(steps_[i]);
      text += note.empty() ? line
                           : style(Tone::Error, fmt::format("{}  <- {}", pad(line, width()), note));
      text += '\n';
    }
    return text;
  }

 private:
  using Column = std::pair<RankId, StreamId>;
  static constexpr Column kOtherRanks{kNone, 0};
  static constexpr std::size_t kNumberWidth = 6;
  static constexpr std::string_view kRule = " | ";

  RankId representative(RankId rank) const { return symmetry_.representative_of(rank); }

  // Those that the finding names come first. The rest share one column.
  void choose_ranks() {
    constexpr std::size_t kMostRanks = 3;
    const auto offer = [&](RankId rank) {
      if (ranks_.size() < kMostRanks) ranks_.insert(representative(rank));
    };
    for (const Operation& op : finding_.ops) offer(op.rank);
    for (std::size_t i = steps_.size(); i-- > first_;) offer(steps_[i].rank);
  }

  Column column_of(const Step& step) const {
    if (!ranks_.contains(step.rank)) return kOtherRanks;
    return {step.rank, run_.program_of(step.rank).calls[step.call].stream};
  }

  std::string ranks_text(RankId rank) const {
    return describe_ranks(symmetry_.members(symmetry_.class_of(rank)));
  }

  std::array<std::string, 2> titles(Column column) const {
    if (column == kOtherRanks) return {"other ranks", ""};
    const Stream& stream = run_.program_of(column.first).streams[column.second];
    return {ranks_text(column.first), printable(run_.text(stream.name))};
  }

  // `all_reduce starts (line 15, b=0)`
  std::string cell(const Step& step) const {
    constexpr std::array<std::string_view, 3> kVerbs{"", " starts", " ends"};
    OperationView view = describe(run_, {step.rank, step.call});
    if (view.site.line > 0)
      view.loops.insert(view.loops.begin(), fmt::format("line {}", view.site.line));
    std::string text = view.name + std::string(kVerbs[static_cast<std::size_t>(step.part)]);
    if (!view.loops.empty()) text += " (" + join(view.loops, ", ") + ")";
    if (column_of(step) == kOtherRanks) {
      text = fmt::format("{}, {}: {}", ranks_text(step.rank), view.stream, text);
    }
    return printable(text);
  }

  std::string_view remark(const Step& step) const {
    const auto is = [&](const Operation& op) {
      return representative(op.rank) == step.rank && op.call == step.call;
    };
    if (finding_.hang) {
      const std::vector<CycleLink>& cycle = finding_.hang->cycle;
      const bool stuck = std::any_of(finding_.ops.begin(), finding_.ops.end(), is) ||
                         std::any_of(cycle.begin(), cycle.end(),
                                     [&](const CycleLink& l) { return is(l.blocked); });
      return !stuck ? "" : finding_.hang->certain ? "never ends" : "may never end";
    }
    if (!is_memory_fault(finding_.kind)) return "";
    if (!inversion_of(finding_)) return is(finding_.ops[0]) ? "uses freed memory" : "";
    if (is(finding_.ops[1])) return step.part == Step::Part::End ? "" : "issued later, runs first";
    if (is(finding_.ops[0])) return step.part == Step::Part::End ? "" : "issued earlier";
    return "";
  }

  std::size_t width() const {
    std::size_t total = kNumberWidth;
    for (const auto& [column, own] : widths_) total += kRule.size() + own;
    return total;
  }

  template <class Content>
  std::string row(const std::string& number, Content content) const {
    std::string line = fmt::format("{:>{}}", number, kNumberWidth);
    for (const auto& [column, own] : widths_) line.append(kRule).append(pad(content(column), own));
    line.erase(line.find_last_not_of(' ') + 1);
    return line;
  }

  const Finding& finding_;
  const Schedule& run_;
  const std::vector<Step>& steps_;
  SymmetryClasses symmetry_;
  std::size_t first_ = 0;
  std::set<RankId> ranks_;
  std::map<Column, std::size_t> widths_;
  std::vector<std::string> cells_;
};

}  // namespace

std::string to_text(const WitnessReport& report, const Style& style) {
  const auto& [counterexample, whole] = report;
  const Heading heading{counterexample.input, counterexample.settings};
  std::string text = diagnostics_text(diagnostics_of({&counterexample.finding, 1}), style);
  text += style(Tone::Strong, "witness") + " for " + printable(to_string(heading));
  if (counterexample.witness.empty()) return text + ": the host gets there before any work runs\n";
  text += fmt::format(", re-executed in {}:\n", counted(counterexample.witness.size(), "step"));
  return text + WitnessTable(counterexample, whole).text(style);
}

}  // namespace streamproof::report
