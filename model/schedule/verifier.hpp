// The invariants of a Schedule, on which all that reads one relies without a check of its own.
#pragma once

#include <stdexcept>

#include "model/schedule/schedule.hpp"

namespace streamproof {

// A bug in whatever made the schedule, unless that was read from a file as it stands.
struct BrokenInvariant : std::logic_error {
  using std::logic_error::logic_error;
};

// Throws BrokenInvariant. Names and statements are taken to be valid, since Symbols made their ids.
void verify(const Schedule& schedule);
// The same in a build with STREAMPROOF_VERIFY, and otherwise nothing.
void verify_if_enabled(const Schedule& schedule);

// Says which element of which table breaks an invariant.
class Verifier {
 protected:
  void at(std::string_view table, std::size_t index) {
    table_ = table;
    index_ = index;
  }
  void require(bool holds, std::string_view problem) const;

  template <class T, class Check>
  void each(std::string_view table, const std::vector<T>& elements, Check check) {
    for (std::uint32_t i = 0; i < elements.size(); ++i) {
      at(table, i);
      check(elements[i], i);
    }
  }

  static bool lies_in(const Program& program, BufferId buffer, std::int64_t begin,
                      std::int64_t end) {
    return buffer < program.buffers.size() && 0 <= begin && begin < end &&
           end <= program.buffers[buffer].bytes;
  }

 private:
  std::string_view table_;
  std::size_t index_ = 0;
};

}  // namespace streamproof
