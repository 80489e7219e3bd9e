streamproof_layer(recorder USES support traces EXCEPT "^virtual_gpu/")

# Python loads it, so it has no sanitizers, and needs no C++ library but the one inside it.
file(GLOB sources CONFIGURE_DEPENDS virtual_gpu/*.cpp)
add_library(streamproof_gpu SHARED ${sources})
set_target_properties(streamproof_gpu PROPERTIES
  COMPILE_OPTIONS "" LINK_OPTIONS "" CXX_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(streamproof_gpu PRIVATE STREAMPROOF_SONAME="libstreamproof_gpu.so")
target_link_options(streamproof_gpu PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/virtual_gpu/exports.map")
target_link_libraries(streamproof_gpu PRIVATE ${CMAKE_DL_LIBS})
streamproof_expose_folder(streamproof_gpu)
streamproof_warnings(streamproof_gpu)
add_dependencies(recorder streamproof_gpu)
