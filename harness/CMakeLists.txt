find_package(CLI11 REQUIRED)
find_package(SQLite3 REQUIRED)
gradfuzz_library(harness FOLDERS campaign cli plugin reducer report store support triage
                 LINKS gradfuzz_oracles gradfuzz_generators Threads::Threads "${SQLite3_LIBRARIES}")
target_include_directories(gradfuzz_harness SYSTEM PRIVATE "${SQLite3_INCLUDE_DIRS}")
target_link_libraries(gradfuzz_harness PRIVATE "$<BUILD_INTERFACE:CLI11::CLI11>")
target_compile_definitions(gradfuzz_harness PRIVATE GRADFUZZ_VERSION="${PROJECT_VERSION}")
gradfuzz_precompile(gradfuzz_harness <chrono> <nlohmann/json.hpp>)

add_executable(gradfuzz cli/main.cpp)
target_link_libraries(gradfuzz PRIVATE gradfuzz_harness)

# The command finds these relative to itself, from any working directory.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/gradfuzz")
foreach(folder python corpus harness/report/dashboard/web)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/gradfuzz/${name}" SYMBOLIC)
endforeach()
