gradfuzz_library(engines FOLDERS process protocol reproducer LINKS gradfuzz_ops Threads::Threads)
gradfuzz_precompile(gradfuzz_engines)

# The table of engines is compiled in, so that a program which links gradfuzz needs no file for it.
set(catalog "${PROJECT_SOURCE_DIR}/python/gradfuzz/engines/catalog.txt")
file(STRINGS "${catalog}" rows REGEX "^[^#]")
list(TRANSFORM rows REPLACE " *[|] *" "\", \"")
list(TRANSFORM rows REPLACE "^(.+)$" "entry_of({\"\\1\"}),")
list(JOIN rows "\n" rows)
file(CONFIGURE OUTPUT catalog_rows.inc CONTENT "@rows@\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${catalog}")
target_include_directories(gradfuzz_engines PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")

if(GRADFUZZ_LIBTORCH)
  add_subdirectory(libtorch)
endif()
add_subdirectory(native)
