gradfuzz_library(ops FOLDERS families LINKS fmt::fmt nlohmann_json::nlohmann_json)

# Boost.Math, for special functions. It is only headers.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/special_functions/polygamma.hpp REQUIRED)
target_include_directories(gradfuzz_ops SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}")
