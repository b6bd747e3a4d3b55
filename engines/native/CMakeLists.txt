# The library knows nothing of the rest of gradfuzz, and links none of it.
gradfuzz_library(native FOLDERS backend core faults ops LINKS Threads::Threads)
include(cuda/cuda.cmake)

# A reproducer is linked with `@native.flags`.
list(JOIN cuda_flags " " cuda_text)
file(GENERATE OUTPUT "${PROJECT_BINARY_DIR}/native.flags"
     CONTENT "\"$<TARGET_FILE:gradfuzz_native>\" ${cuda_text}\n")

# Reproducers quote helpers.h, so the adapter holds its text as well as its code.
file(READ adapter/helpers.h helpers)
file(CONFIGURE OUTPUT helpers_text.inc CONTENT "R\"text(@helpers@)text\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS adapter/helpers.h)

add_library(gradfuzz_native_adapter STATIC adapter/adapter.cpp)
target_include_directories(gradfuzz_native_adapter PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(gradfuzz_native_adapter
                           PRIVATE GRADFUZZ_NATIVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gradfuzz_native_adapter PUBLIC gradfuzz_native gradfuzz_engines)

add_executable(gradfuzz-native-worker adapter/main.cpp)
target_link_libraries(gradfuzz-native-worker PRIVATE gradfuzz_native_adapter)
