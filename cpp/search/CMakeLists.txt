add_library(search STATIC
  row_sets.cpp)
target_include_directories(search PUBLIC ..)
target_link_libraries(search PUBLIC threads)
# A fused multiply-add rounds otherwise than Python does.
target_compile_options(search PUBLIC -ffp-contract=off -fno-math-errno)
