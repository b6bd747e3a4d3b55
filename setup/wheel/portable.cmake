# `./run wheel` has CMake read this after project(). A manylinux wheel may not carry a shared C++
# runtime, and that of the platform is too old, so everything in C++ is linked statically.

set(wheel_libraries "${PROJECT_SOURCE_DIR}/.deps/wheel-libraries")
set(wheel_debian "${PROJECT_SOURCE_DIR}/.deps/wheel-debian/usr")
list(PREPEND CMAKE_PREFIX_PATH "${wheel_libraries}" "${wheel_debian}")
set(rapidcheck_DIR "${wheel_debian}/lib/x86_64-linux-gnu/cmake/rapidcheck")
add_link_options(-static-libstdc++ -static-libgcc "LINKER:--as-needed")

# glibc has had this function only since 2.30.
file(CONFIGURE OUTPUT gettid.h CONTENT [[
#include <sys/syscall.h>
#define gettid() syscall(SYS_gettid)
]])
add_compile_options("SHELL:-imacros \"${PROJECT_BINARY_DIR}/gettid.h\"")

# conda-forge's fmt is a shared library, but its headers hold all of the code. FMT_HEADER_ONLY would
# compile that code in every file, and so double the time of the build.
file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
template std::locale fmt::locale_ref::get<std::locale>() const;
namespace fmt::detail {
template dragonbox::decimal_fp<float> dragonbox::to_decimal(float) noexcept;
template dragonbox::decimal_fp<double> dragonbox::to_decimal(double) noexcept;
template thousands_sep_result<char> thousands_sep_impl(locale_ref);
template char decimal_point_impl(locale_ref);
}
]])
add_library(static_fmt STATIC "${PROJECT_BINARY_DIR}/fmt.cpp")
target_include_directories(static_fmt SYSTEM PUBLIC "${wheel_libraries}/include")
target_compile_features(static_fmt PUBLIC cxx_std_20)
# fmt's package leaves a target of this name as it finds it.
add_library(fmt::fmt INTERFACE IMPORTED)
target_link_libraries(fmt::fmt INTERFACE static_fmt)

install(DIRECTORY "${wheel_libraries}/licenses" DESTINATION "${SKBUILD_METADATA_DIR}" COMPONENT programs)
install(FILES "${wheel_debian}/share/doc/librapidcheck-dev/copyright"
        DESTINATION "${SKBUILD_METADATA_DIR}/licenses/rapidcheck" COMPONENT programs)

# The compiler writes its own folder into every program's search path, and auditwheel takes it out
# only where it has a library to add. The call is deferred so that it follows the programs' rule.
cmake_language(DEFER CALL install CODE [[
  file(GLOB programs "${CMAKE_INSTALL_PREFIX}/bin/*")
  execute_process(COMMAND patchelf --remove-rpath ${programs} COMMAND_ERROR_IS_FATAL ANY)
]] COMPONENT programs)
