// Decides what a page shows, and in which order: the gravest results and figures come first.
// Results arrive one at a time and are not kept, so a graver figure takes a lighter one's place.
#pragma once

#include <map>
#include <string_view>

#include "report/picture/picture.hpp"

namespace streamproof::report::picture {

enum class Gravity : std::uint8_t {
  Fine,
  Warning,
  Known,   // an error that a baseline or the old input has too
  Doubt,   // there is no answer
  Strict,  // a warning that fails the command
  Error,
};

class Editor {
 public:
  Editor(Page& page, const Capacity& capacity) : page_(&page), capacity_(capacity) {}

  // Counts the latest section in the total, as one that is `outcome`. All or none are counted.
  void count(Gravity gravity, const std::string& outcome);

  // In the latest section, and valid until the next call. Null if the page is full of figures that
  // are as grave. Figures of runs leave half of it to those of findings.
  Figure* place(Figure figure, Gravity gravity, bool of_run);

  // Nothing may be added after it.
  void close();

 private:
  struct Slot {
    std::size_t section;
    std::size_t figure;
    Gravity gravity;
    bool of_run;
  };

  bool give_up_lighter(Gravity gravity, bool only_runs);
  void keep_within_bars();
  void lead_with_total();

  Page* page_;
  Capacity capacity_;
  std::vector<Slot> slots_;
  std::size_t left_out_ = 0;
  std::vector<Gravity> gravities_;  // of each section
  std::map<std::pair<Gravity, std::string>, std::size_t, std::greater<>> outcomes_;
};

}  // namespace streamproof::report::picture
