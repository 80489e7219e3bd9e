#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace streamproof {

// Specs use the first seven. The others come from recordings and traces.
enum class DType : std::uint8_t {
  F32,
  F16,
  BF16,
  F64,
  I32,
  I64,
  U8,
  I8,
  I16,
  Bool,
  F8E4M3,
  F8E5M2,
  C64,
  C128,
};

std::int64_t element_bytes(DType dtype);
std::string_view to_string(DType dtype);

// Takes `bf16`, and PyTorch's spellings: `bfloat16`, `torch.bfloat16`, `half`, `long`.
std::optional<DType> parse_dtype(std::string_view text);

}  // namespace streamproof
