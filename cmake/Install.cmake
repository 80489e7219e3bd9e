# pip and `cmake --install` make the same tree, in which cli/installation.cpp finds its way:
#   bin/streamproof, share/streamproof/{python,specs}, libexec/streamproof (bundled libraries)
if(SKBUILD)
  set(bin "${SKBUILD_SCRIPTS_DIR}")
  set(share "${SKBUILD_DATA_DIR}/share")
  set(libexec "${SKBUILD_DATA_DIR}/libexec")
else()
  set(bin bin)
  set(share share)
  set(libexec libexec)
  install(FILES LICENSE THIRD-PARTY-NOTICES DESTINATION share/doc/streamproof)
  include(cmake/InstallLibrary.cmake)
endif()

install(TARGETS streamproof DESTINATION "${bin}")
install(TARGETS streamproof_gpu DESTINATION "${libexec}/streamproof")
install(DIRECTORY specs DESTINATION "${share}/streamproof")
# A wheel has the recorder in site-packages too, for `import streamproof`. Where that lies depends on
# the Python and on pip's options, so the program keeps to this copy.
install(DIRECTORY python/streamproof DESTINATION "${share}/streamproof/python"
        PATTERN __pycache__ EXCLUDE)

# Links the library's archive if it has one, and else installs the shared library with the program.
function(streamproof_bundle target)
  get_target_property(aliased ${target} ALIASED_TARGET)
  if(aliased)
    set(target ${aliased})
  endif()
  get_target_property(type ${target} TYPE)
  if(NOT type MATCHES "^(SHARED|UNKNOWN)_LIBRARY$")
    return()
  endif()
  get_target_property(shared ${target} LOCATION)
  string(REGEX REPLACE "\\.so[.0-9]*$" ".a" archive "${shared}")
  if(EXISTS "${archive}")
    set_target_properties(${target} PROPERTIES IMPORTED_LOCATION "${archive}")
    get_target_property(configurations ${target} IMPORTED_CONFIGURATIONS)
    foreach(configuration IN LISTS configurations)
      set_target_properties(${target} PROPERTIES IMPORTED_LOCATION_${configuration} "${archive}")
    endforeach()
  elseif(type STREQUAL SHARED_LIBRARY) # which leaves out only libz.so.1, and every Linux has that
    file(REAL_PATH "${shared}" shared)
    install(PROGRAMS "${shared}" DESTINATION "${libexec}/streamproof"
            RENAME "$<TARGET_SONAME_FILE_NAME:${target}>")
  endif()
endfunction()

if(STREAMPROOF_BUNDLE OR downloaded)
  foreach(target CLI11::CLI11 fmt::fmt simdjson::simdjson utf8proc::utf8proc yaml-cpp::yaml-cpp
                 ZLIB::ZLIB)
    streamproof_bundle(${target})
  endforeach()
  # An RPATH, unlike a RUNPATH, comes before the user's LD_LIBRARY_PATH.
  set_target_properties(streamproof PROPERTIES INSTALL_RPATH "$ORIGIN/../libexec/streamproof")
  target_link_options(streamproof PRIVATE LINKER:--disable-new-dtags)
else()
  set_target_properties(streamproof PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
