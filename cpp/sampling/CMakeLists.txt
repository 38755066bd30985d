add_library(sampling STATIC
  distributions.cpp inputs.cpp lanes.cpp random_graphs.cpp runner.cpp sampler.cpp workers.cpp)
target_link_libraries(sampling PUBLIC machine threads)
