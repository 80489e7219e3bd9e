# The CMake package `streamproof`, with one header and the target streamproof::api.
include(CMakePackageConfigHelpers)
set(package lib/cmake/streamproof)

target_compile_features(api INTERFACE cxx_std_20)
install(TARGETS api checker traces replay model support EXPORT streamproof
        ARCHIVE DESTINATION lib/streamproof INCLUDES DESTINATION include)
install(EXPORT streamproof NAMESPACE streamproof:: FILE streamproofTargets.cmake
        DESTINATION "${package}")
write_basic_package_version_file(streamproofConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/streamproofConfig.cmake cmake/Findutf8proc.cmake
              "${PROJECT_BINARY_DIR}/streamproofConfigVersion.cmake" DESTINATION "${package}")
install(SCRIPT cmake/Amalgamate.cmake)
