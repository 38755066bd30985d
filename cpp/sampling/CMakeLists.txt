add_library(sampling STATIC inputs.cpp sampler.cpp workers.cpp)
target_link_libraries(sampling PUBLIC machine Threads::Threads)
