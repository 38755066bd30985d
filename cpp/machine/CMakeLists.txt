add_library(machine STATIC
  assembler.cpp
  inputs.cpp
  interpreter.cpp
  lower.cpp
  machine.cpp
  memory.cpp
  observer.cpp
  sampler.cpp
  translator.cpp
  verify.cpp
  workers.cpp)
target_include_directories(machine PUBLIC ..)
target_link_libraries(machine PUBLIC Threads::Threads)
# A fused multiply-add would round differently, and one seed would give other inputs on Arm.
target_compile_options(machine PRIVATE -ffp-contract=off)

# Each handler of the interpreter must keep its own indirect jump, and its short loops must stay
# scalar: a vector load of slots that were just stored one by one stalls.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(interpreter.cpp PROPERTIES COMPILE_OPTIONS
    "-fno-gcse;-fno-crossjumping;-fno-ipa-cp-clone;-fno-tree-vectorize;-fno-tree-loop-distribute-patterns")
endif()
