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
  target.cpp)
target_include_directories(search PUBLIC ..)
target_link_libraries(search PUBLIC threads)
# A fused multiply-add rounds otherwise than Python does. The other two let loops run in lanes.
target_compile_options(search PUBLIC -ffp-contract=off -fno-math-errno -fno-trapping-math)
# `&` joins truth values where `&&` would put a branch into such a loop.
target_compile_options(search PUBLIC
  $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)
