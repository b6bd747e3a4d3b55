gradfuzz_library(ops FOLDERS families LINKS fmt::fmt nlohmann_json::nlohmann_json)
