#include "checker/explore/interleavings.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include <boost/functional/hash.hpp>
#include <boost/multiprecision/cpp_int.hpp>

#include "model/order/graph.hpp"

namespace streamproof::explorer {
namespace {

using BigCount = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>,
                                               boost::multiprecision::et_off>;
using Cut = std::vector<std::uint32_t>;  // how much of each chain's work is done

constexpr std::uint64_t kMostClockWords = 1U << 26;
constexpr std::uint64_t kMostCountingWords = 1U << 28;
constexpr std::uint64_t kMostLevelWords = 1U << 25;

struct TooWideToCount {};

// The work of one stream of one rank.
struct WorkChain {
  RankId rank = 0;
  std::vector<Vertex> starts;
};

// The order among work alone: for each piece, how much of every chain happens before it.
class WorkOrder {
 public:
  WorkOrder(const Schedule& schedule, const Limits& limits) {
    const Matching matching(schedule, SymmetryClasses::singletons(schedule));
    std::uint64_t vertices = matching.match_sets().size();
    std::vector<std::vector<CallId>> calls;
    for (RankId rank = 0; rank < schedule.ranks.size(); ++rank) {
      const Program& program = schedule.program_of(rank);
      std::map<StreamId, std::vector<CallId>> by_stream;
      for (CallId id = 0; id < program.calls.size(); ++id) {
        if (program.calls[id].is_work()) by_stream[program.calls[id].stream].push_back(id);
      }
      for (auto& [stream, work] : by_stream) {
        chains_.push_back({rank, {}});
        calls.push_back(std::move(work));
      }
      vertices += 3 * program.calls.size();
      if (vertices * chains_.size() > kMostClockWords) throw TooWideToCount();
    }
    const HappensBefore graph(schedule, matching, limits.operations);
    clocks_.resize(graph.size() * chains_.size());
    for (std::size_t c = 0; c < chains_.size(); ++c) {
      for (const CallId call : calls[c]) {
        chains_[c].starts.push_back(graph.vertex(chains_[c].rank, call, Phase::Start));
        clock(graph.vertex(chains_[c].rank, call, Phase::End))[c] = chains_[c].starts.size();
      }
    }
    propagate(graph);
  }

  const std::vector<WorkChain>& chains() const { return chains_; }
  std::uint32_t needs(std::size_t chain, std::uint32_t piece, std::size_t of) const {
    return clocks_[chains_[chain].starts[piece] * chains_.size() + of];
  }

 private:
  std::uint32_t* clock(Vertex vertex) { return clocks_.data() + vertex * chains_.size(); }

  void propagate(const HappensBefore& graph) {
    for (const Vertex source : graph.order()) {
      for (const Edge& edge : graph.successors(source)) {
        if (edge.reason == Reason::Rendezvous) continue;
        std::transform(clock(source), clock(source) + chains_.size(), clock(edge.target),
                       clock(edge.target), [](auto a, auto b) { return std::max(a, b); });
      }
    }
  }

  std::vector<WorkChain> chains_;
  std::vector<std::uint32_t> clocks_;
};

struct ChainSegment {
  std::size_t chain = 0;
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};
using WorkPart = std::vector<ChainSegment>;  // none is empty; in the order of the chains

// Takes the order apart where it is in series or in parallel, and counts what is left by dynamic
// programming over its prefixes.
class OrderCounter {
 public:
  OrderCounter(const WorkOrder& order, SymmetryClasses symmetry, Budget& budget)
      : order_(order), symmetry_(std::move(symmetry)), budget_(budget) {}

  BigCount count() {
    WorkPart whole;
    for (std::size_t c = 0; c < order_.chains().size(); ++c) {
      whole.push_back({c, 0, static_cast<std::uint32_t>(order_.chains()[c].starts.size())});
    }
    BigCount product = 1;
    std::vector<WorkPart> todo{whole};
    while (!todo.empty()) {
      const WorkPart part = std::move(todo.back());
      todo.pop_back();
      if (part.size() < 2) continue;
      std::vector<WorkPart> pieces = split_in_parallel(part);
      if (pieces.size() > 1) {
        multiply_by_shuffles(product, pieces);
      } else {
        pieces = split_in_series(part);
      }
      if (pieces.size() > 1) {
        todo.insert(todo.end(), pieces.begin(), pieces.end());
      } else {
        product *= count_by_prefixes(part);
        spend(product.backend().size());
      }
    }
    return product;
  }

 private:
  void spend(std::uint64_t words) {
    words_ += words;
    if (words_ > kMostCountingWords) throw TooWideToCount();
    budget_.spend(words / 16);
  }

  std::vector<WorkPart> split_in_parallel(const WorkPart& part) {
    spend(part.size() * part.size());
    const auto follows = [&](const ChainSegment& a, const ChainSegment& b) {
      return order_.needs(a.chain, a.end - 1, b.chain) > b.begin;
    };
    std::vector<WorkPart> groups;
    WorkPart left = part;
    while (!left.empty()) {
      WorkPart& group = groups.emplace_back(1, left.back());
      left.pop_back();
      for (std::size_t i = 0; i < group.size(); ++i) {
        const auto tied = std::partition(left.begin(), left.end(), [&](const ChainSegment& other) {
          return !follows(group[i], other) && !follows(other, group[i]);
        });
        group.insert(group.end(), tied, left.end());
        left.erase(tied, left.end());
      }
      std::sort(group.begin(), group.end(), [](auto& a, auto& b) { return a.chain < b.chain; });
    }
    return groups;
  }

  // The ways to merge one order of each part: a multinomial coefficient.
  void multiply_by_shuffles(BigCount& product, const std::vector<WorkPart>& parts) {
    BigCount ways = 1;
    std::uint64_t merged = 0;
    for (const WorkPart& part : parts) {
      for (std::uint64_t k = 1, size = size_of(part); k <= size; ++k) {
        ways = ways * ++merged / k;
        spend(ways.backend().size());
      }
    }
    product *= ways;
    spend(product.backend().size());
  }

  static std::uint64_t size_of(const WorkPart& part) {
    std::uint64_t size = 0;
    for (const ChainSegment& segment : part) size += segment.end - segment.begin;
    return size;
  }

  static Cut start_of(const WorkPart& part) {
    Cut done;
    for (const ChainSegment& segment : part) done.push_back(segment.begin);
    return done;
  }

  // Whether the next piece of the i-th segment exists, and `test(needed, done)` holds for the
  // others.
  template <class Test>
  bool next_piece_is(const WorkPart& part, const Cut& done, std::size_t i, Test test) const {
    if (done[i] == part[i].end) return false;
    for (std::size_t j = 0; j < part.size(); ++j) {
      if (j != i && !test(order_.needs(part[i].chain, done[i], part[j].chain), j)) return false;
    }
    return true;
  }
  bool may_take(const WorkPart& part, const Cut& done, std::size_t i) const {
    return next_piece_is(part, done, i, [&](std::uint32_t needed, std::size_t j) {
      return std::min(needed, part[j].end) <= done[j];
    });
  }

  // Every order passes through a cut, so one walk meets them all.
  std::vector<WorkPart> split_in_series(const WorkPart& part) {
    std::vector<WorkPart> stages;
    Cut cut = start_of(part);
    Cut done = cut;
    const auto follows_all_done = [&](std::uint32_t needed, std::size_t j) {
      return done[j] == part[j].begin || needed >= done[j];
    };
    for (std::uint64_t left = size_of(part); left > 0; --left) {
      std::size_t next = 0;
      while (!may_take(part, done, next)) ++next;
      ++done[next];
      spend(part.size() * (next + 2));
      bool is_cut = true;
      for (std::size_t i = 0; i < part.size() && is_cut; ++i) {
        is_cut = done[i] == part[i].end || next_piece_is(part, done, i, follows_all_done);
      }
      if (!is_cut) continue;
      WorkPart& stage = stages.emplace_back();
      for (std::size_t i = 0; i < part.size(); ++i) {
        if (done[i] > cut[i]) stage.push_back({part[i].chain, cut[i], done[i]});
      }
      cut = done;
    }
    return stages;
  }

  // Ranks of one symmetry class that have the same segments in the part: where each begins in it.
  struct LikeRanks {
    std::size_t width = 0;
    std::vector<std::size_t> firsts;
  };

  std::vector<LikeRanks> like_ranks(const WorkPart& part) const {
    std::map<std::vector<std::size_t>, LikeRanks> by_shape;
    const auto rank_of = [&](std::size_t chain) { return order_.chains()[chain].rank; };
    for (std::size_t first = 0, i = 0; first < part.size(); first = i) {
      const RankId rank = rank_of(part[first].chain);
      std::size_t base = part[first].chain;
      while (base > 0 && rank_of(base - 1) == rank) --base;
      std::vector<std::size_t> shape{symmetry_.class_of(rank)};
      for (; i < part.size() && rank_of(part[i].chain) == rank; ++i) {
        shape.insert(shape.end(), {part[i].chain - base, part[i].begin, part[i].end});
      }
      by_shape[shape].width = i - first;
      by_shape[shape].firsts.push_back(first);
    }
    std::vector<LikeRanks> groups;
    for (auto& [shape, group] : by_shape) {
      if (group.firsts.size() > 1) groups.push_back(std::move(group));
    }
    return groups;
  }

  // Prefixes that differ only in which of like ranks is ahead are counted together.
  static void sort_like_ranks(Cut& done, const LikeRanks& like) {
    for (std::size_t i = 1; i < like.firsts.size(); ++i) {
      for (std::size_t j = i; j > 0; --j) {
        std::uint32_t* a = done.data() + like.firsts[j - 1];
        std::uint32_t* b = done.data() + like.firsts[j];
        if (!std::lexicographical_compare(a, a + like.width, b, b + like.width)) break;
        std::swap_ranges(a, a + like.width, b);
      }
    }
  }

  BigCount count_by_prefixes(const WorkPart& part) {
    using CutCounts = std::unordered_map<Cut, BigCount, boost::hash<Cut>>;
    constexpr std::uint64_t kWordsForEntry = 24;
    const std::vector<LikeRanks> symmetries = like_ranks(part);
    CutCounts level{{start_of(part), 1}};
    for (std::uint64_t left = size_of(part); left > 0; --left) {
      CutCounts longer;
      for (const auto& [done, ways] : level) {
        const std::uint64_t words = kWordsForEntry + part.size() + 2 * ways.backend().size();
        for (std::size_t i = 0; i < part.size(); ++i) {
          if (!may_take(part, done, i)) continue;
          Cut next = done;
          ++next[i];
          for (const LikeRanks& like : symmetries) sort_like_ranks(next, like);
          longer[std::move(next)] += ways;
          spend(words);
        }
        if (longer.size() * words > kMostLevelWords) throw TooWideToCount();
      }
      level = std::move(longer);
    }
    return level.begin()->second;
  }

  const WorkOrder& order_;
  SymmetryClasses symmetry_;
  Budget& budget_;
  std::uint64_t words_ = 0;
};

}  // namespace

std::optional<std::string> count_interleavings(const Schedule& schedule, const Limits& limits,
                                               Budget& budget) {
  try {
    const WorkOrder order(schedule, limits);
    return OrderCounter(order, SymmetryClasses::of(schedule), budget).count().str();
  } catch (const TooWideToCount&) {
    return std::nullopt;
  }
}

}  // namespace streamproof::explorer
