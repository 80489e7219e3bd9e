file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(libfuzzer|mutator|rerun)\\.cpp$")
add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(fuzz_targets PUBLIC model checker traces report
                      PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
streamproof_expose_folder(fuzz_targets)

# It is declared with any compiler, so that scripts/lint reads it, but links only with Clang.
add_executable(fuzzer EXCLUDE_FROM_ALL libfuzzer.cpp mutator.cpp)
target_compile_options(fuzzer PRIVATE -O2 -fno-sanitize=all) # else mutating takes half the time
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

# AddressSanitizer's allocator sees a double free even in code that is not instrumented.
add_executable(fuzz_rerun EXCLUDE_FROM_ALL rerun.cpp)
target_link_options(fuzz_rerun PRIVATE -fsanitize=address)

foreach(target fuzzer fuzz_rerun)
  target_link_libraries(${target} PRIVATE fuzz_targets)
endforeach()
foreach(target fuzz_targets fuzzer fuzz_rerun)
  streamproof_warnings(${target})
endforeach()
