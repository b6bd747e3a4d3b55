gradfuzz_library(engines LINKS gradfuzz_ops)
add_subdirectory(libtorch)
add_subdirectory(native)
