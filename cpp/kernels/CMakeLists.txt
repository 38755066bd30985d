add_library(kernels STATIC
  contrastive.cpp fold.cpp instruction_sets.cpp kd_tree.cpp kde.cpp standardize.cpp tree.cpp)
target_include_directories(kernels PUBLIC ..)
target_link_libraries(kernels PUBLIC threads)

# Builds the vector loops once more, in a namespace called `name`, with the flags that follow.
function(add_instruction_set name)
  add_library(kernels_${name} OBJECT contrastive_loops.cpp kde_loops.cpp)
  target_include_directories(kernels_${name} PRIVATE ..)
  target_compile_definitions(kernels_${name} PRIVATE ALGOLEARN_TARGET=${name})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_sources(kernels PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

add_instruction_set(baseline)

# Ask the compiler: CMAKE_SYSTEM_PROCESSOR names the host when macOS builds for another processor.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" ALGOLEARN_X86)
if(ALGOLEARN_X86)
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
endif()
