#include "checker/check/choices/product.hpp"

#include <map>
#include <numeric>
#include <set>

#include "model/language/resolve.hpp"
#include "model/order/symmetry.hpp"

namespace streamproof {
namespace {

using Programs = std::vector<std::shared_ptr<const Program>>;

// Ranks of one class that nothing tells apart, whichever paths they take.
struct Orbit {
  std::size_t rank_class = 0;
  std::vector<RankId> ranks;
};

// One path for each way in which the class uses groups and peers.
std::vector<const Path*> distinct_roles(const RankClass& ranks) {
  std::set<std::set<std::pair<NameId, RankId>>> seen;
  std::vector<const Path*> paths;
  for (const Path& path : ranks.paths) {
    std::set<std::pair<NameId, RankId>> roles;
    for (const Group& group : path.program->groups) roles.emplace(group.name, kNone);
    for (const Transfer& t : path.program->transfers)
      roles.emplace(t.point_to_point() ? kNone : 0, t.peer);
    if (seen.insert(std::move(roles)).second) paths.push_back(&path);
  }
  return paths;
}

std::vector<Orbit> find_orbits(const spec::Instance& instance, const Paths& paths, bool symmetric) {
  std::vector<std::size_t> orbit_of(instance.ranks());
  std::vector<std::size_t> class_of(instance.ranks());
  std::vector<std::vector<const Path*>> roles;
  std::size_t rounds = 0;
  for (std::size_t c = 0; c < paths.classes.size(); ++c) {
    for (const RankId rank : paths.classes[c].ranks) class_of[rank] = c;
    roles.push_back(distinct_roles(paths.classes[c]));
    rounds = std::max(rounds, roles.back().size());
  }
  if (symmetric) {
    orbit_of = class_of;
  } else {
    std::iota(orbit_of.begin(), orbit_of.end(), 0);
  }
  for (std::size_t round = 0; symmetric && round < rounds; ++round) {
    Programs programs;
    for (const std::size_t c : class_of)
      programs.push_back(roles[c][round % roles[c].size()]->program);
    const SymmetryClasses symmetry = SymmetryClasses::of(instance.assemble(programs));
    std::map<std::pair<std::size_t, std::size_t>, std::size_t> finer;
    for (RankId r = 0; r < orbit_of.size(); ++r) {
      orbit_of[r] =
          finer.try_emplace({orbit_of[r], symmetry.class_of(r)}, finer.size()).first->second;
    }
  }
  std::vector<Orbit> orbits(*std::max_element(orbit_of.begin(), orbit_of.end()) + 1);
  for (RankId r = 0; r < orbit_of.size(); ++r) {
    orbits[orbit_of[r]].rank_class = class_of[r];
    orbits[orbit_of[r]].ranks.push_back(r);
  }
  return orbits;
}

class ProductEnumerator {
 public:
  ProductEnumerator(const spec::Instance& instance, const Paths& paths,
                    const ProductOptions& options, Budget& budget, const RunVisitor& visit)
      : instance_(instance),
        paths_(paths),
        options_(options),
        budget_(budget),
        visit_(visit),
        orbits_(find_orbits(instance, paths, options.symmetric)),
        picks_(orbits_.size(), {0}) {}

  // Every path is run before any is crossed, since the budget may not last through that.
  ProductResult run() {
    for_each_agreement(&ProductEnumerator::run_each_once);
    for_each_agreement(&ProductEnumerator::cross);
    return result_;
  }

 private:
  // For each shared choice, the question (its kind and number of outcomes) and the answer.
  using SharedAnswers =
      std::vector<std::pair<std::pair<Choice::Kind, std::uint32_t>, std::uint32_t>>;
  struct ClassPath {
    std::size_t rank_class;
    const Path* path;
  };
  using PathGroup = std::vector<const Path*>;

  // Ranks agree on shared choices, though one may stop making them before another. So paths go
  // together when their shared outcomes all begin one sequence.
  void for_each_agreement(void (ProductEnumerator::*act)(const std::vector<ClassPath>&)) {
    std::map<SharedAnswers, std::vector<ClassPath>> by_agreement;
    for (std::size_t c = 0; c < paths_.classes.size(); ++c) {
      for (const Path& path : paths_.classes[c].paths)
        by_agreement[agreement_of(path)].push_back({c, &path});
    }
    std::vector<decltype(by_agreement)::const_iterator> prefixes;
    for (auto it = by_agreement.cbegin(); it != by_agreement.cend() && result_.complete; ++it) {
      while (!prefixes.empty() && !begins(prefixes.back()->first, it->first)) prefixes.pop_back();
      prefixes.push_back(it);
      const auto next = std::next(it);
      if (next != by_agreement.cend()) {
        if (begins(it->first, next->first)) continue;
        require_equal_lists(it->first, next->first, *next->second.front().path);
      }
      std::vector<ClassPath> members;
      std::set<std::size_t> classes;
      for (const auto& prefix : prefixes)
        members.insert(members.end(), prefix->second.begin(), prefix->second.end());
      for (const ClassPath& member : members) classes.insert(member.rank_class);
      // Only a search that was cut short leaves a class without a path for some agreement.
      if (classes.size() == paths_.classes.size()) (this->*act)(members);
    }
  }

  static SharedAnswers agreement_of(const Path& path) {
    SharedAnswers agreement;
    for (const Choice& choice : path.program->choices) {
      if (choice.shared)
        agreement.emplace_back(std::pair(choice.kind, choice.outcomes), choice.outcome);
    }
    return agreement;
  }

  static bool begins(const SharedAnswers& prefix, const SharedAnswers& whole) {
    return prefix.size() <= whole.size() && std::equal(prefix.begin(), prefix.end(), whole.begin());
  }

  void require_equal_lists(const SharedAnswers& a, const SharedAnswers& b,
                           const Path& path_of_b) const {
    const auto [x, y] = std::mismatch(a.begin(), a.end(), b.begin(), b.end());
    if (x->first == y->first) return;
    auto earlier = y - b.begin();
    for (const Choice& choice : path_of_b.program->choices) {
      if (choice.shared && earlier-- == 0) spec::refuse_unequal_choice(instance_, choice.statement);
    }
  }

  void run_each_once(const std::vector<ClassPath>& members) {
    groups_.assign(paths_.classes.size(), std::vector<PathGroup>(1));
    for (const auto& [rank_class, path] : members) groups_[rank_class][0].push_back(path);
    emit();
  }

  void cross(const std::vector<ClassPath>& members) {
    groups_.assign(paths_.classes.size(), {});
    std::map<std::pair<std::size_t, Digest>, std::size_t> places;
    for (const auto& [rank_class, path] : members) {
      std::vector<PathGroup>& groups = groups_[rank_class];
      const auto [place, fresh] = places.try_emplace({rank_class, path->signature}, groups.size());
      if (fresh || !options_.group) {
        groups.push_back({path});
      } else {
        groups[place->second].push_back(path);
        result_.grouped = result_.grouped || instance_.ranks() > 1;
      }
    }
    varied_.clear();
    for (std::size_t t = 0; t < orbits_.size(); ++t) {
      if (groups_[orbits_[t].rank_class].size() > 1) varied_.push_back(t);
    }
    for (std::size_t strays = 0; strays <= varied_.size() && result_.complete; ++strays)
      choose_strays(0, strays);
  }

  void choose_strays(std::size_t first, std::size_t strays) {
    if (strays == 0) return emit();
    for (std::size_t v = first; v + strays <= varied_.size() && result_.complete; ++v) {
      const Orbit& orbit = orbits_[varied_[v]];
      std::vector<std::size_t>& pick = picks_[varied_[v]];
      const std::size_t groups = groups_[orbit.rank_class].size();
      while (result_.complete && next_pick(pick, groups, std::min(groups, orbit.ranks.size()))) {
        choose_strays(v + 1, strays - 1);
      }
      pick = {0};
    }
  }

  // A pick is the groups that an orbit's first ranks take; the rest follow the last. Every set of
  // groups comes once with each of them first, so that a finding shows on its lowest rank.
  static bool next_pick(std::vector<std::size_t>& pick, std::size_t groups, std::size_t most) {
    const bool ends_rotations = pick.front() == *std::max_element(pick.begin(), pick.end());
    std::rotate(pick.begin(), pick.begin() + 1, pick.end());
    if (!ends_rotations) return true;
    std::size_t movable = pick.size();
    while (movable > 0 && pick[movable - 1] == groups - pick.size() + movable - 1) --movable;
    if (movable > 0) {
      std::iota(pick.begin() + movable - 1, pick.end(), pick[movable - 1] + 1);
      return true;
    }
    if (pick.size() == most) return false;
    pick.push_back(0);
    std::iota(pick.begin(), pick.end(), 0);
    return true;
  }

  void emit() {
    std::size_t rounds = 0;
    bool representative = false;
    for (std::size_t t = 0; t < orbits_.size(); ++t) {
      for (const std::size_t g : picks_[t])
        rounds = std::max(rounds, groups_[orbits_[t].rank_class][g].size());
      representative = representative || (picks_[t].size() > 1 && orbits_[t].ranks.size() > 2);
    }
    Programs programs(instance_.ranks());
    for (std::size_t round = 0; round < rounds; ++round) {
      if (started_ && budget_.spent()) {
        result_.complete = false;
        return;
      }
      for (std::size_t t = 0; t < orbits_.size(); ++t) {
        const Orbit& orbit = orbits_[t];
        for (std::size_t i = 0; i < orbit.ranks.size(); ++i) {
          const PathGroup& group =
              groups_[orbit.rank_class][picks_[t][std::min(i, picks_[t].size() - 1)]];
          programs[orbit.ranks[i]] = group[round % group.size()]->program;
        }
      }
      started_ = true;
      visit_(programs, representative);
    }
  }

  const spec::Instance& instance_;
  const Paths& paths_;
  const ProductOptions& options_;
  Budget& budget_;
  const RunVisitor& visit_;
  std::vector<Orbit> orbits_;
  std::vector<std::vector<std::size_t>> picks_;  // for each orbit
  std::vector<std::vector<PathGroup>> groups_;   // for each class, under the present agreement
  std::vector<std::size_t> varied_;              // the orbits with more than one group
  bool started_ = false;
  ProductResult result_;
};

}  // namespace

ProductResult enumerate_product(const spec::Instance& instance, const Paths& paths,
                                const ProductOptions& options, Budget& budget,
                                const RunVisitor& visit) {
  const auto fixed = [](const RankClass& ranks) {
    return ranks.paths.front().program->choices.empty();
  };
  if (!std::all_of(paths.classes.begin(), paths.classes.end(), fixed)) {
    return ProductEnumerator(instance, paths, options, budget, visit).run();
  }
  Programs programs(instance.ranks());
  for (const RankClass& ranks : paths.classes) {
    for (const RankId rank : ranks.ranks) programs[rank] = ranks.paths.front().program;
  }
  visit(programs, false);
  return {};
}

}  // namespace streamproof
