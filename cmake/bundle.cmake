# Runs at installation: copies into lib/ the shared libraries that `programs` load, but for the C library.

if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|resolv|util)\\.so")
foreach(library IN LISTS libraries)
  # A wheel cannot hold links, so each file is copied once, under the name that it is loaded by.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" contents)
  file(INSTALL "${contents}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME "${name}")
endforeach()
