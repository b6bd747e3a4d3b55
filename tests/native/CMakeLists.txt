file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gradfuzz-native-tests ${sources})
target_link_libraries(gradfuzz-native-tests PRIVATE gradfuzz_native_adapter gradfuzz_generators
                                                    GTest::gtest_main)
target_compile_options(gradfuzz-native-tests PRIVATE -O0)
target_compile_definitions(
  gradfuzz-native-tests
  PRIVATE NATIVE_COMPILER="${CMAKE_CXX_COMPILER}" NATIVE_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
          NATIVE_BUILD_FOLDER="${PROJECT_BINARY_DIR}")
# One CTest entry for each test, so that those which need a GPU are listed as skipped.
gtest_discover_tests(gradfuzz-native-tests TEST_PREFIX native. DISCOVERY_MODE PRE_TEST)
