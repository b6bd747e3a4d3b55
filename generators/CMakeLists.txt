find_package(rapidcheck REQUIRED)
gradfuzz_library(generators LINKS gradfuzz_ops rapidcheck)
