# Finds LibTorch, and defines LibTorch::LibTorch, LibTorch_VERSION and LibTorch_HAS_CUDA.
#
# LibTorch_ROOT and CMAKE_PREFIX_PATH may name an unpacked LibTorch, a conda prefix, or the `torch`
# folder of a Python environment. If neither has one, python3 is asked for its own, and then the
# system's folders are tried. LibTorch's own CMake package is not used because that of a CUDA build
# needs the CUDA toolkit, though the worker compiles no CUDA.

set(_libtorch_prefixes ${LibTorch_ROOT} $ENV{LibTorch_ROOT} ${CMAKE_PREFIX_PATH})
cmake_path(CONVERT "$ENV{CMAKE_PREFIX_PATH}" TO_CMAKE_PATH_LIST _libtorch_from_environment)
list(APPEND _libtorch_prefixes ${_libtorch_from_environment})

set(_libtorch_folders)
foreach(_prefix IN LISTS _libtorch_prefixes)
  file(GLOB _in_python "${_prefix}/lib/python3*/site-packages/torch/lib")
  # The last is for torch.utils.cmake_prefix_path, which is torch/share/cmake.
  list(APPEND _libtorch_folders "${_prefix}/lib" ${_in_python} "${_prefix}/../../lib")
endforeach()
find_library(LibTorch_CPU_LIBRARY torch_cpu PATHS ${_libtorch_folders} NO_DEFAULT_PATH)

if(NOT LibTorch_CPU_LIBRARY)
  execute_process(
    COMMAND python3 -c
            "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE _libtorch_package
    OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(_libtorch_package)
    find_library(LibTorch_CPU_LIBRARY torch_cpu PATHS "${_libtorch_package}/lib" NO_DEFAULT_PATH)
  endif()
  find_library(LibTorch_CPU_LIBRARY torch_cpu)
endif()

# All else comes from beside that library, so that two installations are never mixed.
if(LibTorch_CPU_LIBRARY)
  cmake_path(GET LibTorch_CPU_LIBRARY PARENT_PATH _libtorch_lib)
  find_library(LibTorch_C10_LIBRARY c10 PATHS "${_libtorch_lib}" NO_DEFAULT_PATH NO_CACHE)
  find_library(LibTorch_CUDA_LIBRARY torch_cuda PATHS "${_libtorch_lib}" NO_DEFAULT_PATH NO_CACHE)
  find_path(
    LibTorch_INCLUDE_DIR torch/csrc/api/include/torch/version.h
    PATHS "${_libtorch_lib}/../include" "${_libtorch_lib}/../../include"
    NO_DEFAULT_PATH NO_CACHE)
endif()

if(LibTorch_INCLUDE_DIR)
  # Newer releases keep the numbers in the first header, and the second includes it.
  foreach(_header headeronly/version.h csrc/api/include/torch/version.h)
    if(EXISTS "${LibTorch_INCLUDE_DIR}/torch/${_header}" AND NOT LibTorch_VERSION)
      file(STRINGS "${LibTorch_INCLUDE_DIR}/torch/${_header}" _lines
           REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
      string(REGEX MATCHALL "[0-9]+" _numbers "${_lines}")
      list(JOIN _numbers "." LibTorch_VERSION)
    endif()
  endforeach()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
  LibTorch
  REQUIRED_VARS LibTorch_CPU_LIBRARY LibTorch_C10_LIBRARY LibTorch_INCLUDE_DIR
  VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE
    "Set CMAKE_PREFIX_PATH to an unpacked LibTorch, a conda prefix or site-packages/torch, \
of version ${LibTorch_FIND_VERSION} or later. Or use ./run, which installs one.")

if(NOT LibTorch_FOUND)
  # Or the next attempt would stay with an installation that is too old.
  unset(LibTorch_CPU_LIBRARY CACHE)
elseif(NOT TARGET LibTorch::LibTorch)
  add_library(LibTorch::LibTorch INTERFACE IMPORTED)
  target_include_directories(
    LibTorch::LibTorch INTERFACE "${LibTorch_INCLUDE_DIR}"
                                 "${LibTorch_INCLUDE_DIR}/torch/csrc/api/include")
  target_link_libraries(LibTorch::LibTorch INTERFACE "${LibTorch_CPU_LIBRARY}"
                                                     "${LibTorch_C10_LIBRARY}")
  # LibTorch finds its own dependencies when it is loaded, and they may be newer than the linker's.
  target_link_options(LibTorch::LibTorch INTERFACE "LINKER:--allow-shlib-undefined"
                      "LINKER:-rpath,${_libtorch_lib}")
  set(LibTorch_HAS_CUDA FALSE)
  if(LibTorch_CUDA_LIBRARY)
    set(LibTorch_HAS_CUDA TRUE)
    # No symbol of it is used: loading it is what registers the CUDA kernels.
    target_link_libraries(
      LibTorch::LibTorch INTERFACE "-Wl,--push-state,--no-as-needed" "${LibTorch_CUDA_LIBRARY}"
                                   "-Wl,--pop-state")
  endif()
endif()
