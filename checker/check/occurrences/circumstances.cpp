#include "checker/check/occurrences/circumstances.hpp"

#include "checker/check/occurrences/patterns.hpp"
#include "support/hash.hpp"

namespace streamproof {
namespace {

std::uint32_t name_of(const Hash& hash) {
  return static_cast<std::uint32_t>(hash.value());
}

std::string_view code_of(const Schedule& run, StatementId statement) {
  const std::string_view text = run.text(run.symbols->statement(statement).text);
  return text.substr(0, text.find(" #"));
}

bool spells_out_items(std::string_view loop) {
  const std::size_t in = loop.find(" in ");
  if (in == std::string_view::npos) return false;
  const std::string_view items = loop.substr(in + 4);
  return (items.starts_with('[') || items.starts_with('(')) &&
         items.find(" for ") == std::string_view::npos &&
         items.find("range(") == std::string_view::npos;
}

void unite(auto& into, const auto& other) {
  for (const auto& [name, members] : other) into[name].insert(members.begin(), members.end());
}

}  // namespace

void Circumstances::add_items(const Schedule& run, const Program& program,
                              std::span<const FrameId> frames) {
  if (run.has_python_stacks()) return;
  for (FrameId f : frames) {
    for (; f != kNone; f = program.frames[f].parent) {
      const Frame& frame = program.frames[f];
      if (frame.kind != Frame::Kind::Function && spells_out_items(code_of(run, frame.statement)))
        items_[frame.statement].insert(frame.value);
    }
  }
}

// A choice is named by its text from `choose` on, and by how many such came before it.
void Circumstances::add_choices(const Schedule& run, const Program& program) {
  std::map<std::string_view, std::uint32_t> earlier;
  for (const Choice& choice : program.choices) {
    if (choice.kind != Choice::Kind::Choose) continue;
    std::string_view text = code_of(run, choice.statement);
    text.remove_prefix(std::min(text.find("choose("), text.size()));
    outcomes_[name_of(Hash().add(text).add(earlier[text]++))].insert(choice.outcome);
  }
}

void Circumstances::add(const Circumstances& other) {
  unite(outcomes_, other.outcomes_);
  unite(items_, other.items_);
  add_lag(other.lag_);
  add_writers(other.both_write_);
}

void Circumstances::append_to(OccurrenceKey& key, bool with_choices) const {
  const auto append = [&](std::uint32_t name, Subset members) {
    SiteUse& use = key.sites.emplace_back(SiteUse{{}, std::move(members)});
    use.site.front() = {name, 0, 1};
  };
  const auto append_count = [&](const Hash& name, std::int64_t count) {
    append(name_of(name), {{{0, count}}, count});
  };
  append_count(Hash().add("writers"), both_write_ ? 2 : 1);
  const std::int64_t earlier_calls = key.sites[0].calls.total;
  if (earlier_calls > 1)
    append_count(Hash().add("lag").add(earlier_calls).add(key.sites[1].calls.total), lag_ + 1);
  std::size_t items = 0;
  for (const auto& [loop, values] : items_) items = std::max(items, values.size());
  if (items > 0) append_count(Hash().add("items"), static_cast<std::int64_t>(items));
  if (!with_choices) return;
  for (const auto& [name, outcomes] : outcomes_) {
    Subset members{{}, *outcomes.rbegin() + 1};
    for (const std::int64_t outcome : outcomes) add_member(members, outcome);
    append(name, std::move(members));
  }
}

bool keeps_circumstances(const OccurrenceKey& known, const OccurrenceKey& now) {
  for (std::size_t k = kSitesOfOccurrence; k < known.sites.size(); ++k) {
    for (std::size_t n = kSitesOfOccurrence; n < now.sites.size(); ++n) {
      if (known.sites[k].site == now.sites[n].site &&
          !includes(known.sites[k].calls, now.sites[n].calls)) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace streamproof
