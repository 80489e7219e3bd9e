option(STREAMPROOF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(STREAMPROOF_FUZZ "Build the libFuzzer targets, with both sanitizers; needs Clang" OFF)

if(STREAMPROOF_SANITIZE OR STREAMPROOF_FUZZ)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer -g1)
  add_link_options(${sanitizers})
  # AddressSanitizer does not see an index that is past a vector's size but within its capacity.
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()

# Optimising instrumented code is dear, so only the layers that the fuzzers and the property tests
# spend their time in get it. Only those guide a fuzzer, too.
function(streamproof_instrument)
  foreach(target IN LISTS ARGN)
    if(STREAMPROOF_SANITIZE OR STREAMPROOF_FUZZ)
      target_compile_options(${target} PRIVATE -O1)
    endif()
    if(STREAMPROOF_FUZZ)
      target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
    endif()
  endforeach()
endfunction()
