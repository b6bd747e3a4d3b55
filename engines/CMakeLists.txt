gradfuzz_library(engines LINKS gradfuzz_ops)
