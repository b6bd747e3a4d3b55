gradfuzz_library(oracles FOLDERS differences function jets libtorch model rounding tensor verdict
                 LINKS gradfuzz_engines)
gradfuzz_precompile(gradfuzz_oracles)
