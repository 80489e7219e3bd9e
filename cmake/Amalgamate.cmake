# Installs api/streamproof.hpp with the headers that it includes set into it, so that no folder with
# a name like support/ comes onto a user's include path.
set(header "${CMAKE_INSTALL_PREFIX}/include/streamproof.hpp")

function(streamproof_append_header path)
  get_property(done GLOBAL PROPERTY "appended ${path}")
  if(done)
    return()
  endif()
  set_property(GLOBAL PROPERTY "appended ${path}" ON)
  file(READ "${CMAKE_CURRENT_LIST_DIR}/../${path}" text)
  string(REGEX MATCHALL "#include \"[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(included IN LISTS includes)
    streamproof_append_header("${included}")
  endforeach()
  string(REGEX REPLACE "#(include \"[^\n]+|pragma once)\n+" "" text "${text}")
  file(APPEND "$ENV{DESTDIR}${header}" "\n// ---- ${path}\n${text}")
endfunction()

message(STATUS "Installing: $ENV{DESTDIR}${header}")
file(WRITE "$ENV{DESTDIR}${header}" "#pragma once\n")
streamproof_append_header(api/streamproof.hpp)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${header}")
