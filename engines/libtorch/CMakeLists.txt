find_package(LibTorch 2.10 REQUIRED)

# Reproducers quote helpers.h, so the worker holds its text as well as its code.
file(READ helpers.h helpers)
file(CONFIGURE OUTPUT helpers_text.inc CONTENT "R\"text(@helpers@)text\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS helpers.h)

add_executable(gradfuzz-libtorch-worker calls.cpp dialect.cpp failure.cpp main.cpp
                                        layer_rows.cpp pointwise_rows.cpp saved_rounding.cpp spectral_rows.cpp
                                        structure_rows.cpp variant_rows.cpp)
target_include_directories(gradfuzz-libtorch-worker PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(gradfuzz-libtorch-worker PRIVATE gradfuzz_engines LibTorch::LibTorch)
# A PyTorch wheel has its own fmt among its headers, which need not match the library that we link.
target_compile_definitions(gradfuzz-libtorch-worker PRIVATE FMT_HEADER_ONLY)
