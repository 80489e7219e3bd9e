find_package(Catch2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS helpers/*.cpp)
add_library(test_helpers STATIC ${sources})
target_link_libraries(test_helpers PUBLIC model fmt::fmt nlohmann_json::nlohmann_json)
if(Catch2_VERSION VERSION_GREATER_EQUAL 3)
  target_link_libraries(test_helpers PUBLIC Catch2::Catch2WithMain)
  target_compile_definitions(test_helpers PUBLIC STREAMPROOF_CATCH2_V3)
else()
  target_link_libraries(test_helpers PUBLIC Catch2::Catch2)
endif()
set_property(SOURCE helpers/main.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE helpers/program.cpp PROPERTY COMPILE_DEFINITIONS
             STREAMPROOF_PROGRAM="$<TARGET_FILE:streamproof>"
             STREAMPROOF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising test code costs more to compile than it saves in running.
target_compile_options(test_helpers PUBLIC "$<$<COMPILE_LANGUAGE:CXX>:-O0>")
streamproof_expose_folder(test_helpers)
streamproof_warnings(test_helpers)

# One test program for each layer, from the folder of the same name.
foreach(layer support model checker traces replay report cli)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  add_executable(${layer}_tests ${sources})
  target_link_libraries(${layer}_tests PRIVATE test_helpers checker traces replay report Boost::headers)
  streamproof_warnings(${layer}_tests)
  add_test(NAME ${layer} COMMAND ${layer}_tests)
endforeach()

add_subdirectory(replay)
add_subdirectory(fuzz)
