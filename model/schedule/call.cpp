#include "model/schedule/call.hpp"

#include <algorithm>
#include <array>

namespace streamproof {
namespace {

// In the order of the enum.
constexpr std::array<std::string_view, 12> kTransferNames{
    "all_reduce", "broadcast", "reduce",  "reduce_scatter", "all_gather", "all_to_all",
    "barrier",    "gather",    "scatter", "collective",     "send",       "recv"};

}  // namespace

std::string_view to_string(TransferKind kind) {
  return kTransferNames[static_cast<std::size_t>(kind)];
}

std::optional<TransferKind> parse_transfer_kind(std::string_view text) {
  const auto* found = std::find(kTransferNames.begin(), kTransferNames.end(), text);
  if (found == kTransferNames.end()) return std::nullopt;
  return static_cast<TransferKind>(found - kTransferNames.begin());
}

}  // namespace streamproof
