find_package(CLI11 REQUIRED)
gradfuzz_library(harness FOLDERS reducer LINKS gradfuzz_oracles gradfuzz_generators Threads::Threads)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(gradfuzz ${cli_sources})
target_link_libraries(gradfuzz PRIVATE gradfuzz_harness CLI11::CLI11)
target_compile_definitions(gradfuzz PRIVATE GRADFUZZ_VERSION="${PROJECT_VERSION}")

# The command finds these relative to itself, from any working directory.
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/share/gradfuzz")
foreach(folder python corpus)
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${PROJECT_BINARY_DIR}/share/gradfuzz/${folder}" SYMBOLIC)
endforeach()
