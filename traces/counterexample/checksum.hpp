// Tells an edited counterexample from one that was only laid out anew.
#pragma once

#include <string>
#include <string_view>

namespace streamproof::traces {

// Sixteen hex digits over the values of a JSON object, all but its own `checksum`. White space,
// escapes and the order of keys play no part. It guards against accidents, and is no signature.
std::string counterexample_checksum(std::string_view json);

}  // namespace streamproof::traces
