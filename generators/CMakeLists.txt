find_package(rapidcheck REQUIRED)
gradfuzz_library(generators FOLDERS large program search values LINKS gradfuzz_ops rapidcheck)
gradfuzz_precompile(gradfuzz_generators)
