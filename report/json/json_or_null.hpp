// Apart from json.hpp, which only declares the type and so stays quick to compile.
#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "report/json/json.hpp"

namespace streamproof::report {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

inline Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace streamproof::report
