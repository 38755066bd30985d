add_library(threads STATIC tasks.cpp)
target_include_directories(threads PUBLIC ..)
target_link_libraries(threads PUBLIC Threads::Threads)
