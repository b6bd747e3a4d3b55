# What `cmake --install` puts where. The components are `programs`, `development` and, for the wheel,
# `bundle`. The folders are fixed, as the command finds its workers and data relative to itself.

set(programs gradfuzz gradfuzz-native-worker)
if(GRADFUZZ_LIBTORCH)
  list(APPEND programs gradfuzz-libtorch-worker)
endif()

# CMake's own INSTALL_RPATH_USE_LINK_PATH leaves out folders inside the checkout, such as .deps.
get_target_property(fmt_library fmt::fmt LOCATION)
set(library_folders)
foreach(library IN ITEMS "${fmt_library}" "${LIBZIP_LIBRARY}" "${SQLite3_LIBRARY}")
  cmake_path(GET library PARENT_PATH folder)
  list(APPEND library_folders "${folder}")
endforeach()
list(REMOVE_DUPLICATES library_folders)
list(REMOVE_ITEM library_folders ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})

if(SKBUILD)
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
  # The older kind of path also holds for the libraries' own libraries.
  set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS "LINKER:--disable-new-dtags")
else()
  set_target_properties(${programs} PROPERTIES INSTALL_RPATH "${library_folders}"
                                               INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS ${programs} RUNTIME DESTINATION bin COMPONENT programs)
install(DIRECTORY python corpus harness/report/dashboard/web DESTINATION share/gradfuzz COMPONENT programs
        PATTERN __pycache__ EXCLUDE PATTERN ".*" EXCLUDE)
install(FILES LICENSE DESTINATION share/gradfuzz COMPONENT programs)

install(CODE "set(programs \"$<TARGET_FILE:gradfuzz>\" \"$<TARGET_FILE:gradfuzz-native-worker>\")
              include(\"${CMAKE_CURRENT_LIST_DIR}/bundle.cmake\")"
        COMPONENT bundle EXCLUDE_FROM_ALL)

# The two targets that users link.
add_library(gradfuzz_check INTERFACE)
target_link_libraries(gradfuzz_check INTERFACE gradfuzz_oracles)
target_include_directories(
  gradfuzz_check INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/harness/api>"
                           "$<INSTALL_INTERFACE:include>" "$<INSTALL_INTERFACE:include/gradfuzz/internal>")
target_compile_features(gradfuzz_check INTERFACE cxx_std_20)
target_link_options(gradfuzz_check INTERFACE "LINKER:--allow-shlib-undefined")

add_library(gradfuzz_gradfuzz INTERFACE)
target_link_libraries(gradfuzz_gradfuzz INTERFACE gradfuzz_check gradfuzz_harness)
target_compile_definitions(
  gradfuzz_gradfuzz INTERFACE "$<BUILD_INTERFACE:GRADFUZZ_PROGRAMS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}\">"
                              "$<INSTALL_INTERFACE:GRADFUZZ_PROGRAMS=\"$<INSTALL_PREFIX>/bin\">")

add_library(gradfuzz::check ALIAS gradfuzz_check)
add_library(gradfuzz::gradfuzz ALIAS gradfuzz_gradfuzz)

foreach(name check gradfuzz options ops engines generators oracles harness)
  set_target_properties(gradfuzz_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS gradfuzz_${name} EXPORT gradfuzz ARCHIVE DESTINATION lib COMPONENT development)
endforeach()

install(DIRECTORY harness/api/gradfuzz DESTINATION include COMPONENT development
        FILES_MATCHING PATTERN "*.h")
install(DIRECTORY ops engines generators oracles harness DESTINATION include/gradfuzz/internal
        COMPONENT development FILES_MATCHING PATTERN "*.h"
        REGEX "/(engines/(libtorch|native)|harness/(api|report/dashboard/web))$" EXCLUDE)

# Release 0.1 named these headers in its manual or in <gradfuzz/extend.h>, with one folder less.
set(aliases "${PROJECT_BINARY_DIR}/header-aliases")
foreach(header engines/process/catalog.h engines/protocol/eager.h engines/protocol/engine.h
               engines/protocol/serve.h ops/format/show.h ops/scalar/functions.h
               ops/table/families/families.h)
  string(REGEX REPLACE "^([a-z]+)/[a-z]+/(.+)$" "\\1/\\2" alias "${header}")
  file(CONFIGURE OUTPUT "${aliases}/${alias}" CONTENT "#include \"${header}\"\n")
endforeach()
target_include_directories(gradfuzz_check INTERFACE "$<BUILD_INTERFACE:${aliases}>")
install(DIRECTORY "${aliases}/" DESTINATION include/gradfuzz/internal COMPONENT development)

include(CMakePackageConfigHelpers)
configure_file(cmake/gradfuzzConfig.cmake.in package/gradfuzzConfig.cmake @ONLY)
write_basic_package_version_file(package/gradfuzzConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT gradfuzz NAMESPACE gradfuzz:: FILE gradfuzzTargets.cmake DESTINATION lib/cmake/gradfuzz
        COMPONENT development)
install(FILES "${PROJECT_BINARY_DIR}/package/gradfuzzConfig.cmake"
              "${PROJECT_BINARY_DIR}/package/gradfuzzConfigVersion.cmake" cmake/FindLibTorch.cmake
        DESTINATION lib/cmake/gradfuzz COMPONENT development)
