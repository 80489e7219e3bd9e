#include "checker/machine/terms.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "support/text.hpp"

namespace streamproof::explorer {
namespace {

bool term_before(const Term& a, const Term& b) {
  return std::tie(a.name, a.rank) < std::tie(b.name, b.rank);
}

// Terms that differ only in their rank.
struct TermFamily {
  NameId name = 0;
  std::uint64_t times = 1;
  std::vector<RankId> ranks;
};

std::vector<TermFamily> families_of(const Terms& terms) {
  std::vector<TermFamily> families;
  for (const Term& term : terms) {
    if (families.empty() || families.back().name != term.name ||
        families.back().times != term.times) {
      families.push_back({term.name, term.times, {}});
    }
    families.back().ranks.push_back(term.rank);
  }
  return families;
}

std::string family_text(const TermFamily& family, bool with_origin, const Symbols& symbols) {
  if (family.name == Term::kUnknown) return "unknown data";
  std::string text(family.name == Term::kGarbage ? "garbage" : symbols.name(family.name));
  if (family.times == UINT64_MAX) {
    text += " countless times";
  } else if (family.times > 1) {
    text += fmt::format(" {} times", family.times);
  }
  return with_origin ? text + " from " + describe_ranks(family.ranks, " and ") : text;
}

std::string families_text(const std::vector<TermFamily>& families, bool with_origin,
                          const Symbols& symbols) {
  constexpr std::size_t kMostShown = 4;
  std::string text;
  for (std::size_t i = 0; i < std::min(families.size(), kMostShown); ++i) {
    text += (i == 0 ? "" : " + ") + family_text(families[i], with_origin, symbols);
  }
  if (families.size() > kMostShown) text += fmt::format(" + {} more", families.size() - kMostShown);
  return text;
}

}  // namespace

void normalise(Terms& terms) {
  std::sort(terms.begin(), terms.end(), term_before);
  std::size_t kept = 0;
  for (const Term& term : terms) {
    if (kept == 0 || term_before(terms[kept - 1], term)) {
      terms[kept++] = term;
    } else {
      std::uint64_t& times = terms[kept - 1].times;
      times += std::min(term.times, UINT64_MAX - times);
    }
  }
  terms.resize(kept);
}

Terms without(const Terms& terms, const Terms& taken) {
  Terms left;
  auto other = taken.begin();
  for (Term term : terms) {
    while (other != taken.end() && term_before(*other, term)) ++other;
    if (other != taken.end() && !term_before(term, *other)) {
      term.times -= std::min(term.times, other->times);
    }
    if (term.times > 0) left.push_back(term);
  }
  return left;
}

TermsContrast contrast(const Terms& actual, const Terms& right, const Symbols& symbols) {
  const std::vector<TermFamily> extra = families_of(without(actual, right));
  const std::vector<TermFamily> missing = families_of(without(right, actual));
  const bool same_origin =
      extra.size() == 1 && missing.size() == 1 && extra[0].ranks == missing[0].ranks;
  return {actual.empty() ? "zeros" : families_text(extra, true, symbols),
          right.empty() ? "zeros" : families_text(missing, !same_origin, symbols)};
}

std::string to_string(const TermsContrast& contrast) {
  if (contrast.extra.empty()) return "a sum that lacks " + contrast.missing;
  if (contrast.missing.empty()) return "an extra " + contrast.extra;
  return contrast.extra + " in place of " + contrast.missing;
}

}  // namespace streamproof::explorer
