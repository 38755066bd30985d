cmake_minimum_required(VERSION 3.20)
project(algolearn LANGUAGES CXX)

option(ALGOLEARN_WERROR "Treat compiler warnings as errors" OFF)
set(ALGOLEARN_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO if nvcc is found")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

add_compile_options(-Wall -Wextra
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${ALGOLEARN_WERROR}>>:-Werror>)
# GCC 13 takes `Value(bits).object()` for a reference into the Value, though it is to the heap.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-dangling-reference>)

add_subdirectory(cpp/threads)
add_subdirectory(cpp/machine)
add_subdirectory(cpp/sampling)
pybind11_add_module(_machine NO_EXTRAS
  cpp/bindings/conversion.cpp
  cpp/bindings/distributions.cpp
  cpp/bindings/graph.cpp
  cpp/bindings/machine.cpp
  cpp/bindings/machine_module.cpp
  cpp/bindings/native.cpp
  cpp/bindings/sampler.cpp)
target_link_libraries(_machine PRIVATE sampling)
install(TARGETS _machine DESTINATION algolearn)
# A short run passes through many small functions in several files.
include(CheckIPOSupported)
check_ipo_supported(RESULT links_optimized LANGUAGES CXX)
set_target_properties(machine sampling _machine PROPERTIES
  INTERPROCEDURAL_OPTIMIZATION_RELEASE ${links_optimized})

add_subdirectory(cpp/kernels)
pybind11_add_module(_kernels NO_EXTRAS cpp/bindings/kernels_module.cpp)
target_link_libraries(_kernels PRIVATE kernels)
install(TARGETS _kernels DESTINATION algolearn)

add_subdirectory(cpp/search)
pybind11_add_module(_search NO_EXTRAS
  cpp/bindings/search_formulas.cpp
  cpp/bindings/search_module.cpp
  cpp/bindings/search_registers.cpp
  cpp/bindings/search_terms.cpp
  cpp/bindings/search_values.cpp)
target_link_libraries(_search PRIVATE search)
install(TARGETS _search DESTINATION algolearn)

if(ALGOLEARN_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    return()
  endif()
  # An older toolkit knows no sm_90, and must not keep the CPU kernels from being installed.
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE codes ERROR_QUIET)
  if(NOT codes MATCHES "sm_90")
    message(WARNING "Leaving out the CUDA kernels, which need CUDA 11.8 or later")
    return()
  endif()
elseif(NOT ALGOLEARN_CUDA)
  return()
endif()

set(chosen_architectures "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
enable_language(CUDA)
if(NOT chosen_architectures)
  include(cuda/architectures.cmake)
  default_cuda_architectures(CMAKE_CUDA_ARCHITECTURES)
endif()
add_subdirectory(cuda)
pybind11_add_module(_kernels_cuda NO_EXTRAS cpp/bindings/kernels_cuda_module.cpp)
target_link_libraries(_kernels_cuda PRIVATE cuda_kernels)
string(REPLACE "-real" "" architectures "${CMAKE_CUDA_ARCHITECTURES}")
list(JOIN architectures ", " architectures)
target_compile_definitions(_kernels_cuda PRIVATE
  ALGOLEARN_CUDA_BUILD="nvcc ${CMAKE_CUDA_COMPILER_VERSION} for architectures ${architectures}")
install(TARGETS _kernels_cuda DESTINATION algolearn)
