include_guard(GLOBAL)

# Adds to `target` a function `EmbeddedFiles NAMESPACE::NAME()` that gives FILES, named relative to
# BASE, in this order. The caller declares it. The source is written when CMake configures, so that
# clang-tidy finds it without a build.
function(streamproof_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 embed "" "NAME;NAMESPACE;BASE" "FILES")
  cmake_path(ABSOLUTE_PATH embed_BASE)
  set(entries "")
  foreach(path IN LISTS embed_FILES)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${embed_BASE}/${path}")
    file(READ "${embed_BASE}/${path}" bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND entries "    {\"${path}\"sv, \"${bytes}\"sv},\n")
  endforeach()
  set(source "${CMAKE_CURRENT_BINARY_DIR}/${embed_NAME}.cpp")
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
// NOLINTBEGIN
#include "support/embedded.hpp"
#pragma GCC diagnostic ignored "-Woverlength-strings"
namespace @embed_NAMESPACE@ {
EmbeddedFiles @embed_NAME@() {
  using namespace std::string_view_literals;
  static constexpr EmbeddedFile files[] = {
@entries@  };
  return files;
}
}
// NOLINTEND
]])
  set_property(SOURCE "${source}" PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${target} PRIVATE "${source}")
endfunction()
