add_library(search STATIC
  atoms.cpp
  bank.cpp
  formulas.cpp
  numbers.cpp
  objects.cpp
  operators.cpp
  reductions.cpp
  register_scores.cpp
  registers.cpp
  row_sets.cpp
  separating.cpp
  sums.cpp
  target.cpp
# A fused multiply-add rounds otherwise than Python does.
# A fused multiply-add rounds otherwise than Python does. The other two let loops run in lanes.
# Or a choice between two reals is not made in vectors.
set_source_files_properties(registers.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math
target_compile_options(search PUBLIC -ffp-contract=off -fno-math-errno
target_compile_options(search PUBLIC -ffp-contract=off -fno-math-errno -fno-trapping-math
target_include_directories(search PUBLIC ..
target_link_libraries(search PUBLIC threads)
