#include "recorder/job/chosen_ranks.hpp"

#include <set>
#include <sstream>

#include <fmt/core.h>

#include "support/text.hpp"

namespace streamproof::recorder {

std::vector<RankId> parse_chosen_ranks(const Job& job, bool has_launcher) {
  if (job.ranks == 0 || has_launcher) {
    throw InputError({}, "`--only-ranks` needs `--ranks`, and a command that is one rank",
                     "write `--ranks 1024 --only-ranks 0,1023 -- python train.py`");
  }
  if (job.recorder == "cpu" || !job.torch_version.empty()) {
    throw InputError({}, "`--only-ranks` needs the virtual GPU",
                     "leave out `--recorder` and `--torch-version`");
  }
  std::set<RankId> chosen;
  std::istringstream parts(job.only_ranks + ',');
  for (std::string part; std::getline(parts, part, ',');) {
    const std::size_t dash = part.find('-');
    const auto first = parse_integer<RankId>(part.substr(0, dash));
    const auto last = dash == part.npos ? first : parse_integer<RankId>(part.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= job.ranks) {
      throw InputError({},
                       fmt::format("`{}` in `--only-ranks` is no rank or range from 0 to {}", part,
                                   job.ranks - 1),
                       "write ranks and ranges between commas, such as `0-1,512`");
    }
    for (RankId rank = *first; rank <= *last; ++rank) chosen.insert(rank);
  }
  if (chosen.size() == job.ranks) return {};
  return {chosen.begin(), chosen.end()};
}

std::vector<RankId> typical_ranks(RankId ranks) {
  return {0, 1, ranks / 2, ranks - 1};
}

}  // namespace streamproof::recorder
