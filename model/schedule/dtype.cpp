#include "model/schedule/dtype.hpp"

#include <array>

namespace streamproof {
namespace {

struct DTypeInfo {
  std::int64_t bytes;
  std::string_view name;
  std::string_view torch_name;
  std::string_view torch_alias;
};

// In the order of the enum.
constexpr std::array<DTypeInfo, 14> kDTypes{{
    {4, "f32", "float32", "float"},
    {2, "f16", "float16", "half"},
    {2, "bf16", "bfloat16", "bfloat16"},
    {8, "f64", "float64", "double"},
    {4, "i32", "int32", "int"},
    {8, "i64", "int64", "long"},
    {1, "u8", "uint8", "byte"},
    {1, "i8", "int8", "char"},
    {2, "i16", "int16", "short"},
    {1, "bool", "bool", "bool"},
    {1, "f8e4m3", "float8_e4m3fn", "float8_e4m3fn"},
    {1, "f8e5m2", "float8_e5m2", "float8_e5m2"},
    {8, "c64", "complex64", "cfloat"},
    {16, "c128", "complex128", "cdouble"},
}};

}  // namespace

std::int64_t element_bytes(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)].bytes;
}

std::string_view to_string(DType dtype) {
  return kDTypes[static_cast<std::size_t>(dtype)].name;
}

std::optional<DType> parse_dtype(std::string_view text) {
  constexpr std::string_view kPrefix = "torch.";
  if (text.starts_with(kPrefix)) text.remove_prefix(kPrefix.size());
  for (std::size_t i = 0; i < kDTypes.size(); ++i) {
    const DTypeInfo& info = kDTypes[i];
    if (text == info.name || text == info.torch_name || text == info.torch_alias) {
      return static_cast<DType>(i);
    }
  }
  return std::nullopt;
}

}  // namespace streamproof
