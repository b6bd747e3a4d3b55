find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(gradfuzz_test_support STATIC ${support_sources})
target_link_libraries(gradfuzz_test_support PUBLIC gradfuzz_harness GTest::gtest_main)
target_compile_options(gradfuzz_test_support PUBLIC -O0)
gradfuzz_precompile(gradfuzz_test_support <chrono> <gtest/gtest.h> <nlohmann/json.hpp>)

# One process for each folder, so that its tests share one LibTorch worker.
foreach(folder ops generators engines oracles harness)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(gradfuzz-${folder}-tests ${sources})
  target_link_libraries(gradfuzz-${folder}-tests PRIVATE gradfuzz_test_support)
  target_precompile_headers(gradfuzz-${folder}-tests REUSE_FROM gradfuzz_test_support)
  add_test(NAME ${folder} COMMAND gradfuzz-${folder}-tests --gtest_brief=1)
endforeach()

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/native/CMakeLists.txt")
  add_subdirectory(native)
endif()
