
#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>

#include "api/diagnostics/describe.hpp"
#include "model/schedule/python_source.hpp"
#include "report/text/text.hpp"

namespace streamproof::report {
namespace {

constexpr std::size_t kWidestSource = 72;
constexpr std::size_t kMostListed = 8;

// The paragraph of one cause.
class Paragraph {
 public:
  Paragraph(std::span<const Diagnostic> diagnostics, const Style& style)
      : diagnostics_(diagnostics),
        main_(diagnostics.front().finding),
        run_(*main_.run),
        style_(style) {}

  std::string write() {
    const Diagnostic& diagnostic = diagnostics_.front();
    const Operation& shown = is_memory_fault(main_.kind) ? main_.ops.back() : main_.ops.front();
    const OperationView view = describe(run_, shown);
    const SourceLocation& site = own_site(view);
    file_ = shown_file(site);
    text_ = fmt::format("{}: {}\n", finding_label(main_.kind, style_),
                        style_(Tone::Strong, printable(diagnostic.message)));
    line(fmt::format("--> {}  ({})", file_and_line(file_, site.line), extent()));
    add_sources();
    if (main_.hang) add_hang(*main_.hang);
    for (const std::string& note : diagnostic.notes) line(note);
    if (is_error(main_.kind)) {
      for (const std::string& condition : diagnostic.conditions) line(condition);
    }
    add_others();
    if (!diagnostic.help.empty()) {
      text_ += fmt::format("  {} {}\n", style_(Tone::Good, "help:"), printable(diagnostic.help));
    }
    return text_ + "\n";
  }

 private:
  void line(std::string_view text) { text_ += "  " + printable(text) + "\n"; }

  std::string extent() const {
    std::string text = fmt::format("rank {}", main_.rank);
    if (main_.rank_count > 1) text += fmt::format(" and {} more", main_.rank_count - 1);
    return main_.count > 1 ? text + fmt::format(", {} times", main_.count) : text;
  }

  std::string place(const SourceLocation& site) const {
    return describe_location(run_, site, file_);
  }

  static std::string with_loops(const OperationView& view) {
    return view.loops.empty() ? "" : ", " + join(view.loops, ", ");
  }

  // For a memory fault, the later operation comes first: it is the one that the message blames.
  void add_sources() {
    std::vector<Operation> ops(main_.ops.begin(),
                               main_.ops.begin() + std::min(main_.ops.size(), kMostListed));
    if (is_memory_fault(main_.kind)) std::reverse(ops.begin(), ops.end());
    ops.erase(std::unique(ops.begin(), ops.end()), ops.end());
    const bool across_ranks = main_.hang || main_.kind == FindingKind::CommunicatorOrder;
    std::size_t width = 0;
    for (const Operation& op : ops)
      width = std::max(width, display_width(printable(describe(run_, op).site.text)));
    std::string file = file_;
    std::set<std::pair<std::string, std::uint32_t>> own_lines;
    for (const Operation& op : ops) {
      const OperationView view = describe(run_, op);
      const Call& call = run_.program_of(op.rank).calls[op.call];
      std::vector<std::string> context = view.loops;
      if (call.is_work())
        context.insert(context.begin(), call.stream == run_.program_of(op.rank).host
                                            ? "on the host"
                                            : "on " + view.stream);
      if (across_ranks) context.insert(context.begin(), fmt::format("rank {}", op.rank));
      if (view.site.line == 0) continue;
      const SourceLocation& own = own_site(view);
      if (&own != &view.site && own_lines.emplace(own.file, own.line).second) {
        add_source(own, "", 0, file);
      }
      add_source(view.site, join(context, ", "), width, file);
      add_stack(view);
    }
  }

  void add_source(const SourceLocation& site, const std::string& context, std::size_t width,
                  std::string& file) {
    if (shown_file(site) != file) line("::: " + (file = shown_file(site)));
    const std::string source = printable(site.text);
    text_ += style_(Tone::Faint, fmt::format("{:>5} |", site.line)) + "   ";
    text_ += context.empty()
                 ? source
                 : pad(source, std::min(width, kWidestSource)) + "    " + printable(context);
    text_ += "\n";
  }

  void add_stack(const OperationView& view) {
    std::string function = view.site.function;
    for (std::size_t i = 0; i < view.callers.size(); ++i) {
      // Frames may be left out before the user's own.
      const bool direct = !run_.symbols->python || i + 1 < kInnermostFrames;
      const std::string text =
          i == kMostListed
              ? fmt::format("and {} more", view.callers.size() - i)
              : fmt::format("in {}, {} {}", function.empty() ? "the module" : function + "()",
                            direct ? "called at" : "reached from", place(view.callers[i]));
      text_ += style_(Tone::Faint, "      |     " + printable(text)) + "\n";
      if (i == kMostListed) break;
      function = view.callers[i].function;
    }
  }

  std::string call_at(const Operation& op) const {
    const OperationView view = describe(run_, op);
    const std::string what =
        op.transfer == kNone ? "`" + own_site(view).text + "`" : describe_transfer(run_, op);
    return fmt::format("{} ({}{})", what, place(own_site(view)), with_loops(view));
  }

  template <class Item, class Describe>
  void add_list(const std::string& title, const std::vector<Item>& items, Describe describe_item) {
    if (items.empty()) return;
    line(title);
    for (std::size_t i = 0; i < std::min(items.size(), kMostListed); ++i)
      line("  " + describe_item(items[i]));
    if (items.size() > kMostListed) line(fmt::format("  and {} more", items.size() - kMostListed));
  }

  void add_hang(const Hang& hang) {
    if (!hang.issued.empty()) {
      const std::string title = fmt::format("the ranks diverge on {}, after {}:",
                                            run_.text(run_.communicators[hang.communicator].name),
                                            counted(hang.matched, "matched call"));
      add_list(title, hang.issued, [&](const RankBehaviour& issued) {
        return describe_ranks(issued.ranks) + ": " +
               (issued.call == kNone
                    ? "no call"
                    : call_at({issued.ranks.front(), issued.call, issued.transfer}));
      });
    }
    add_list("the cycle, in which each awaited call is queued behind the next blocked one:",
             hang.cycle, [&](const CycleLink& link) {
               return fmt::format("rank {}'s {} waits for rank {}'s {}", link.blocked.rank,
                                  call_at(link.blocked), link.awaited.rank, call_at(link.awaited));
             });
    if (run_.has_measured_times()) return;  // that run went on
    add_list("where each host then stops:", hang.hosts, [&](const RankBehaviour& host) {
      const std::string ranks = describe_ranks(host.ranks) + ": ";
      if (host.call == kNone) return ranks + "the host gets to the end of the program";
      const bool aborts =
          run_.program_of(host.ranks.front()).calls[host.call].kind == CallKind::Abort;
      return ranks + (aborts ? "fails at " : "blocks in ") +
             call_at({host.ranks.front(), host.call});
    });
  }

  void add_others() {
    if (diagnostics_.size() == 1) return;
    line("with the same cause:");
    for (const Diagnostic& diagnostic : diagnostics_.subspan(1)) {
      const Finding& other = diagnostic.finding;
      std::vector<std::string> places;
      for (auto op = other.ops.rbegin(); op != other.ops.rend(); ++op)
        places.push_back(place(describe(*other.run, *op).site));
      places.erase(std::unique(places.begin(), places.end()), places.end());
      line(fmt::format("  {}: {} ({})", to_string(other.kind), diagnostic.message,
                       join(places, ", ")));
    }
  }

  std::span<const Diagnostic> diagnostics_;
  const Finding& main_;
  const Schedule& run_;
  const Style& style_;
  std::string file_;
  std::string text_;
};

}  // namespace

std::string diagnostics_text(std::span<const Diagnostic> diagnostics, const Style& style) {
  std::string text;
  for (auto first = diagnostics.begin(); first != diagnostics.end();) {
    const auto last = std::find_if(first, diagnostics.end(), [&](const Diagnostic& other) {
      return other.finding.cause != first->finding.cause;
    });
    text += Paragraph({first, last}, style).write();
    first = last;
  }
  return text;
}

}  // namespace streamproof::report
