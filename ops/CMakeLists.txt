find_path(LIBZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(LIBZIP_LIBRARY zip REQUIRED)
gradfuzz_library(ops FOLDERS format interpreter ir rewrites scalar table
                 LINKS fmt::fmt nlohmann_json::nlohmann_json "${LIBZIP_LIBRARY}")
gradfuzz_precompile(gradfuzz_ops)

# Boost.Math, for special functions. It is only headers.
find_path(BOOST_MATH_INCLUDE_DIR boost/math/special_functions/polygamma.hpp REQUIRED)
target_include_directories(gradfuzz_ops SYSTEM PRIVATE "${BOOST_MATH_INCLUDE_DIR}" "${LIBZIP_INCLUDE_DIR}")
