cmake_minimum_required(VERSION 3.20)
project(algolearn LANGUAGES CXX)

option(ALGOLEARN_WERROR "Treat compiler warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(Threads REQUIRED)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

add_compile_options(-Wall -Wextra $<$<BOOL:${ALGOLEARN_WERROR}>:-Werror>)

add_subdirectory(cpp/machine)
pybind11_add_module(_machine NO_EXTRAS
  cpp/bindings/graph.cpp
  cpp/bindings/machine.cpp
  cpp/bindings/machine_module.cpp
  cpp/bindings/sampler.cpp)
target_link_libraries(_machine PRIVATE machine)
install(TARGETS _machine DESTINATION algolearn)

add_subdirectory(cpp/kernels)
pybind11_add_module(_kernels NO_EXTRAS cpp/bindings/kernels_module.cpp)
target_link_libraries(_kernels PRIVATE kernels)
install(TARGETS _kernels DESTINATION algolearn)
