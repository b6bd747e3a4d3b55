cmake_minimum_required(VERSION 3.22)
project(gradfuzz VERSION 0.1.0 LANGUAGES CXX)

option(GRADFUZZ_TESTS "Build the tests" ON)
option(GRADFUZZ_LIBTORCH "Build the LibTorch worker" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

if(SKBUILD)
  include(cmake/libraries.cmake)
endif()
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Threads REQUIRED)

# What every target shares. Contraction is off so that a seed gives the same cases on any machine.
add_library(gradfuzz_options INTERFACE)
target_include_directories(gradfuzz_options INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>")
target_compile_options(
  gradfuzz_options
  INTERFACE "$<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>>"
            "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off>")

# Libraries from conda-forge want its own, newer C++ runtime, which they load at run time. The
# linker sees only the compiler's.
add_link_options("LINKER:--allow-shlib-undefined")

# A static library of the sources in this folder, and at any depth in the named subfolders.
function(gradfuzz_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND "/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB_RECURSE nested CONFIGURE_DEPENDS ${ARG_FOLDERS})
  list(APPEND sources ${nested})
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(gradfuzz_${name} STATIC ${sources})
  target_link_libraries(gradfuzz_${name} PUBLIC gradfuzz_options ${ARG_LINKS})
endfunction()

# Parsing these headers is about a third of the build.
function(gradfuzz_precompile target)
  target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <filesystem> <functional> <map> <optional>
                            <set> <span> <variant> <fmt/format.h> <fmt/ranges.h> ${ARGN})
endfunction()

add_subdirectory(ops)
add_subdirectory(engines)
add_subdirectory(generators)
add_subdirectory(oracles)
add_subdirectory(harness)
include(cmake/install.cmake)
if(NOT SKBUILD)
  add_subdirectory(bench)
endif()
if(GRADFUZZ_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # A test builds these against an installation. Here they only get their compile commands.
  add_subdirectory(examples/cpp EXCLUDE_FROM_ALL)
endif()
