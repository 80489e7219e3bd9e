option(STREAMPROOF_REQUIRE_CUDA "Fail if the CUDA back end of replay cannot be built" OFF)

# The tests can replace these objects with ones built for ThreadSanitizer, so they stay apart.
file(GLOB threaded CONFIGURE_DEPENDS cpu/*.cpp)
set_source_files_properties(${threaded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Nothing of CUDA is linked: nvcc makes one fat binary, and the driver and NCCL are loaded when used.
find_program(STREAMPROOF_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
             PATH_SUFFIXES bin)
if(STREAMPROOF_NVCC)
  file(REAL_PATH "${STREAMPROOF_NVCC}" nvcc)
  cmake_path(GET nvcc PARENT_PATH toolkit)
  find_path(STREAMPROOF_CUDA_INCLUDE cuda.h HINTS "${toolkit}/../include")
  find_path(STREAMPROOF_NCCL_INCLUDE nccl.h HINTS ENV NCCL_HOME "${toolkit}/.." PATH_SUFFIXES include)
endif()

# A toolkit may be too old for these flags, or refuse the system's compiler.
set(nvcc_flags -std=c++17 --expt-relaxed-constexpr -I "${PROJECT_SOURCE_DIR}")
set(kernels "${CMAKE_CURRENT_SOURCE_DIR}/cuda/kernels.cu")
set(fat_binary "${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin")
if(STREAMPROOF_NVCC AND STREAMPROOF_CUDA_INCLUDE AND STREAMPROOF_NCCL_INCLUDE)
  if(NOT STREAMPROOF_NVCC_WORKS)
    execute_process(COMMAND "${STREAMPROOF_NVCC}" ${nvcc_flags} -arch=all-major -fatbin "${kernels}"
                            -o "${fat_binary}" RESULT_VARIABLE failed ERROR_VARIABLE complaint)
    if(failed)
      message(WARNING "${STREAMPROOF_NVCC} cannot build the replay kernels:\n${complaint}")
    else()
      set(STREAMPROOF_NVCC_WORKS ON CACHE INTERNAL "")
    endif()
  endif()
else()
  unset(STREAMPROOF_NVCC_WORKS CACHE)
endif()

if(NOT STREAMPROOF_NVCC_WORKS)
  if(STREAMPROOF_REQUIRE_CUDA)
    message(FATAL_ERROR "The CUDA back end of replay needs a working nvcc, cuda.h and nccl.h")
  endif()
  message(STATUS "Replay is built without its CUDA back end, which needs nvcc and nccl.h")
  streamproof_layer(replay USES model LINKS Threads::Threads EXCEPT "^cuda/.*\\.cpp$")
  target_sources(replay PRIVATE cuda/unbuilt.cpp)
  return()
endif()

streamproof_layer(replay USES model LINKS Threads::Threads ${CMAKE_DL_LIBS} EXCEPT "^cuda/unbuilt")
target_include_directories(replay SYSTEM PRIVATE "${STREAMPROOF_CUDA_INCLUDE}"
                                                 "${STREAMPROOF_NCCL_INCLUDE}")
add_custom_command(OUTPUT "${fat_binary}"
                   COMMAND "${STREAMPROOF_NVCC}" ${nvcc_flags} -arch=all-major -fatbin "${kernels}"
                           -o "${fat_binary}"
                   DEPENDS "${kernels}" kernel.hpp "${PROJECT_SOURCE_DIR}/support/hash.hpp" VERBATIM)
set_source_files_properties(cuda/gpu.cpp PROPERTIES OBJECT_DEPENDS "${fat_binary}"
                            COMPILE_DEFINITIONS "STREAMPROOF_FAT_BINARY=\"${fat_binary}\"")
