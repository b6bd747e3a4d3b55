# A project of its own, to build against an installed gradfuzz:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH="/opt/gradfuzz;/opt/libtorch"
cmake_minimum_required(VERSION 3.22)
project(gradfuzz_examples LANGUAGES CXX)

if(NOT TARGET gradfuzz::gradfuzz)
  find_package(gradfuzz 0.1 REQUIRED)
endif()

add_executable(own_engine own_engine.cpp)
target_link_libraries(own_engine PRIVATE gradfuzz::gradfuzz)

find_package(LibTorch REQUIRED)
find_package(GTest REQUIRED)

add_executable(gradients_test gradients_test.cpp)
target_link_libraries(gradients_test PRIVATE gradfuzz::check LibTorch::LibTorch GTest::gtest_main rapidcheck)
# A PyTorch wheel has its own fmt among its headers, which need not match the library that is linked.
target_compile_definitions(gradients_test PRIVATE FMT_HEADER_ONLY)
