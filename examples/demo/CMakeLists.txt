cmake_minimum_required(VERSION 3.16)
project(demo CXX)

set(CMAKE_CXX_STANDARD 17)

add_library(kernels STATIC gemm.cpp conv.cpp)
add_executable(demo main.cpp)
target_link_libraries(demo PRIVATE kernels)
