// What the figures of one page share: its words, its limits and the graph of the latest run.
#pragma once

#include <map>
#include <memory>

#include "checker/simulate/stage.hpp"
#include "report/picture/editor.hpp"
#include "report/picture/scene.hpp"

namespace streamproof::report::picture {

class Studio {
 public:
  Studio(Page& page, const Capacity& capacity) : lexicon_(page), capacity_(capacity) {}

  Lexicon& lexicon() { return lexicon_; }
  const Capacity& capacity() const { return capacity_; }

  // Of what is drawn next. Lighter figures do not count against its share of the page's limits.
  void set_gravity(Gravity gravity) { gravity_ = gravity; }

  // Valid until the next call. Null, with a note on the figure, if the run is past a limit.
  const staging::Stage* stage(const std::shared_ptr<const Schedule>& run, Figure& figure);
  const staging::Stage* stage(const std::shared_ptr<const Schedule>& run, const Cohorts& cohorts,
                              Figure& figure);

  // Adds a scene within the page's limits.
  Scene& draw(Script script, Figure& figure, std::string_view title, Mood mood,
              std::string_view caption);

 private:
  struct Spending {
    std::uint64_t calls = 0;
    std::size_t bars = 0;
  };

  Spending spent() const;

  Lexicon lexicon_;
  Capacity capacity_;
  std::unique_ptr<staging::Stage> stage_;
  Gravity gravity_ = Gravity::Error;
  std::map<Gravity, Spending> spending_;
};

// A script with the run's graph and times. The run must outlive it.
Script script_of(const staging::Run& run);

// `all_reduce on reduction (b=0)`, and its line.
void add_key(Figure& figure, char letter, const Schedule& run, const Operation& op,
             Lexicon& lexicon, std::string_view prefix = {});

// Widens the focus of each scene to that of the widest.
void share_scale(Figure& figure);

}  // namespace streamproof::report::picture
