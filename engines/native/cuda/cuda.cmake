# Adds the CUDA back end to gradfuzz_native, and sets `cuda_flags` to what then has to be linked.
set(GRADFUZZ_CUDA AUTO CACHE STRING "Build the native engine's CUDA back end: ON, OFF or AUTO")
set(GRADFUZZ_CUDA_ARCH 75 CACHE STRING "The compute capability to compile for; later ones use PTX")
if(NOT GRADFUZZ_CUDA)
  return()
endif()

find_package(CUDAToolkit 12 QUIET)
set(major "${CUDAToolkit_VERSION_MAJOR}")

# PyPI's PyTorch brings cuBLAS and cuDNN with their headers, as packages beside it. They are tried
# last, and only if they are for the toolkit's version of CUDA.
set(wheels)
if(LibTorch_CPU_LIBRARY)
  get_filename_component(packages "${LibTorch_CPU_LIBRARY}/../../.." ABSOLUTE)
  file(GLOB matching "${packages}/nvidia_cudnn_cu${major}-*.dist-info")
  if(matching)
    set(wheels "${packages}/nvidia/cudnn" "${packages}/nvidia/cublas" "${packages}/nvidia/cu${major}")
  endif()
endif()
find_path(CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${wheels}
          PATH_SUFFIXES include)
find_library(CUBLAS_LIBRARY libcublas.so.${major}
             HINTS ${CUDAToolkit_LIBRARY_DIR} "${CUBLAS_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} PATHS ${wheels}
          PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9
             HINTS ${CUDAToolkit_LIBRARY_DIR} "${CUDNN_INCLUDE_DIR}/.." PATH_SUFFIXES lib64 lib)
if(NOT (CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE AND TARGET CUDA::cudart_static
        AND CUBLAS_INCLUDE_DIR AND CUBLAS_LIBRARY AND CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY))
  set(missing "The CUDA back end needs nvcc 12 or later, cuBLAS and cuDNN 9")
  if(NOT GRADFUZZ_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "${missing}. Set CUDAToolkit_ROOT, or GRADFUZZ_CUDA=OFF.")
  endif()
  message(STATUS "${missing}; building without it")
  return()
endif()

# nvcc is called directly: enabling CUDA as a language would involve every target that links ours.
# Contraction is off, as on the host, so that both devices round the same way.
set(grid "${CMAKE_CURRENT_BINARY_DIR}/grid.cu.o")
add_custom_command(
  OUTPUT "${grid}"
  COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} "${CUDAToolkit_NVCC_EXECUTABLE}" -std=c++17 -O2 -lineinfo
          -arch=sm_${GRADFUZZ_CUDA_ARCH} -fmad=false --Werror cross-execution-space-call
          -ccbin "${CMAKE_CXX_COMPILER}" -Xcompiler -fPIC "-I${PROJECT_SOURCE_DIR}"
          -MD -MF "${grid}.d" -c "${CMAKE_CURRENT_LIST_DIR}/grid.cu" -o "${grid}"
  DEPENDS "${CMAKE_CURRENT_LIST_DIR}/grid.cu"
  DEPFILE "${grid}.d"
  COMMENT "Compiling the CUDA kernels"
  VERBATIM)

get_target_property(cudart CUDA::cudart_static IMPORTED_LOCATION)
cmake_path(GET CUBLAS_LIBRARY PARENT_PATH cublas_folder)
cmake_path(GET CUDNN_LIBRARY PARENT_PATH cudnn_folder)

file(GLOB cuda_sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cpp")
target_sources(gradfuzz_native PRIVATE ${cuda_sources} "${grid}")
target_include_directories(gradfuzz_native SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS}
                           "${CUBLAS_INCLUDE_DIR}" "${CUDNN_INCLUDE_DIR}")
target_compile_definitions(
  gradfuzz_native
  PUBLIC GRADFUZZ_WITH_CUDA
  PRIVATE GRADFUZZ_CUBLAS_FOLDER="${cublas_folder}" GRADFUZZ_CUDNN_FOLDER="${cudnn_folder}")
# The static runtime looks for the driver only when it is first called.
set(cuda_flags "${cudart}" -ldl -lrt -pthread)
target_link_libraries(gradfuzz_native PUBLIC ${cuda_flags})
