add_library(machine STATIC
  assembler.cpp
  calls.cpp
  executable.cpp
  heap.cpp
  interpreter.cpp
  library.cpp
  library/combinatorics.cpp
  library/formatting.cpp
  library/math.cpp
  library/methods.cpp
  library/operators.cpp
  library/ordering.cpp
  library/protocols.cpp
  library/sequences.cpp
  library/strings.cpp
  library/tables.cpp
  library/wide.cpp
  lower.cpp
  machine.cpp
  memory.cpp
  native.cpp
  packing.cpp
  profile.cpp
  translator.cpp
  verify.cpp)
target_include_directories(machine PUBLIC ..)
# A fused multiply-add rounds otherwise than Python does, and would change a seed's inputs on Arm.
target_compile_options(machine PUBLIC -ffp-contract=off)
# Neighbouring counters are stored one by one, so loading two as one vector would stall.
target_compile_options(machine PUBLIC -fno-tree-slp-vectorize)

# Each handler of the interpreter must keep its own indirect jump, and its short loops must stay
# scalar: a vector load of slots that were just stored one by one stalls.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set_source_files_properties(interpreter.cpp PROPERTIES COMPILE_OPTIONS
    "-fno-lto;-fno-gcse;-fno-crossjumping;-fno-ipa-cp-clone;-fno-tree-vectorize;-fno-tree-loop-distribute-patterns")
endif()
