// Numbers the sites of an input's calls, and gives each the keys by which another revision finds
// it.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "model/occurrence.hpp"
#include "model/schedule/schedule.hpp"

namespace streamproof {

using SiteId = std::uint32_t;

struct ProgramSites {
  struct Place {
    SiteId site;
    std::uint32_t nth;  // call of that site, or copy of that buffer
  };

  std::vector<Place> calls;
  std::vector<Place> buffers;        // a block has the place of its allocation
  std::vector<std::uint32_t> sizes;  // for each site, how many places it has here
};

class SiteTable {
 public:
  ProgramSites number(const Program& program);

  // For each site. `programs` are all that were checked, in a fixed order, and `run` is any run.
  std::vector<SiteKeys> keys(const Schedule& run,
                             std::span<const std::shared_ptr<const Program>> programs);

 private:
  using Callers = std::uint32_t;

  std::map<std::pair<Callers, StatementId>, Callers> callers_;
  std::map<std::tuple<Callers, StatementId, NameId, CallKind, NameId>, SiteId> sites_;
};

}  // namespace streamproof
