// A change to the source of a schedule, in terms of the statements that it has already.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/schedule/call.hpp"

namespace streamproof::fix {

// A statement of the unedited input: the line on which it begins in a spec, and its StatementId in
// a recording.
using SiteId = std::uint32_t;

enum class Placement : std::uint8_t {
  Top,  // before the whole program
  After,
  Before,
  Naming,   // the statement's result is assigned to the variable in `code`
  Instead,  // of the statement
};

struct Place {
  Placement placement = Placement::Top;
  SiteId site = kNone;

  bool operator==(const Place&) const = default;
};

// What a line of code does, for a recording, whose source cannot be run again.
struct Effect {
  CallKind kind = CallKind::Kernel;  // a wait, a Record or a RecordStream; Kernel for nothing
  NameId stream = 0;                 // as in Call, but by name, which all ranks share
  NameId source = 0;                 // of a WaitStream
  std::string event;
  std::uint32_t lag = 1;      // a wait is for the record that is this far back; 1 is the latest
  SiteId allocation = kNone;  // a mark is for the blocks that were allocated here
  NameId variable = 0;        // or for those that this holds at the edit's place
};

struct Edit {
  Place place;
  std::string code;  // empty if the source has it, and only the effect is new
  Effect effect;
  std::string header;  // of a block around the code, such as `if work is not None`
};

// From the weakest to the strongest.
enum class FixKind : std::uint8_t {
  RecordStream,
  Handle,
  Event,
  WaitStream,
  EventSync,
  StreamSync,
  DeviceSync,
};

constexpr bool stalls_host(FixKind fix_kind) {
  return fix_kind >= FixKind::EventSync;
}

// Edits that only make sense together, such as a record and the wait for it.
struct Change {
  static constexpr std::uint32_t kLineWeight = 10;

  FixKind fix_kind = FixKind::WaitStream;
  std::vector<Edit> edits;
  std::uint32_t penalty = 0;  // for being harder to read, or to carry over to PyTorch
  bool in_library = false;    // it edits an installed package

  // Decides between changes that are as fast.
  std::uint32_t weight() const {
    std::uint32_t sum = penalty + static_cast<std::uint32_t>(fix_kind);
    for (const Edit& edit : edits) {
      if (!edit.code.empty()) sum += edit.header.empty() ? kLineWeight : 2 * kLineWeight;
    }
    return sum;
  }
};

struct SourceLine {
  std::string file;
  std::uint32_t line = 0;
  std::string in_package;  // the file from its package on, if that is an installed one
};

// An edit as a user is told it.
struct EditDescription {
  Placement placement = Placement::Top;
  SourceLine where;
  bool block = false;     // it goes after the whole block that begins there
  std::string code;       // with its header, as one line of Python
  SourceLine allocation;  // for a recording's mark: where its `tensor` comes from
};

}  // namespace streamproof::fix
