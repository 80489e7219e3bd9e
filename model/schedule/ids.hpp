// Indices into the tables of a Schedule.
#pragma once

#include <cstdint>

namespace streamproof {

using RankId = std::uint32_t;          // a global rank
using CommunicatorId = std::uint32_t;  // into Schedule::communicators
using NameId = std::uint32_t;          // into Symbols; 0 is the empty string
using StatementId = std::uint32_t;     // into Symbols

// These are local to one Program.
using CallId = std::uint32_t;
using TransferId = std::uint32_t;
using BufferId = std::uint32_t;
using GroupId = std::uint32_t;
using FrameId = std::uint32_t;
using EventId = std::uint32_t;  // one for each record: recording again makes another
using StreamId = std::uint16_t;

inline constexpr std::uint32_t kNone = UINT32_MAX;
inline constexpr StreamId kNoStream = UINT16_MAX;

using Nanoseconds = std::int64_t;

}  // namespace streamproof
