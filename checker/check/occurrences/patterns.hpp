// Says whether the calls, ranks or bytes of an occurrence are those that were known, at any size.
#pragma once

#include "model/occurrence.hpp"

namespace streamproof {

// `member` is above all that the subset has.
void add_member(Subset& subset, std::int64_t member);

bool includes(const Subset& known, const Subset& now);

// At the same size, no other member may take part. At another, only those that continue the known
// pattern. A race that `spans_turns` leaves out the turns at one end, however few race.
bool continues(const Subset& known, const Subset& now, bool spans_turns = false);

// The same for one range of a buffer, which may also grow in proportion.
bool continues_range(const Subset& known, const Subset& now);

}  // namespace streamproof
