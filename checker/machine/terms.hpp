// Sums of terms, which is what every element holds.
#pragma once

#include <string>
#include <vector>

#include "model/schedule/symbols.hpp"

namespace streamproof::explorer {

struct Term {
  static constexpr NameId kGarbage = kNone;      // what a new block holds
  static constexpr NameId kUnknown = kNone - 1;  // from an exchange whose data cannot be followed

  NameId name = 0;
  RankId rank = 0;
  std::uint64_t times = 1;  // stays at its largest value once it gets there

  bool operator==(const Term&) const = default;
};

using Terms = std::vector<Term>;  // in order of name and rank, each once; none means zeros

void normalise(Terms& terms);  // sorts them, and joins like ones
Terms without(const Terms& terms, const Terms& taken);

// How a sum differs from the right one. Either part is empty where there is nothing to say.
struct TermsContrast {
  std::string extra;    // `backward2 from rank 0`, or `zeros`
  std::string missing;  // `backward0`: the ranks are left out if they are the same
};
TermsContrast contrast(const Terms& actual, const Terms& right, const Symbols& symbols);

// `backward2 from rank 0 in place of backward0`, to follow the word "holds".
std::string to_string(const TermsContrast& contrast);

}  // namespace streamproof::explorer
