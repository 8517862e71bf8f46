cmake_minimum_required(VERSION 3.16)
project(noise CXX)

set(CMAKE_CXX_STANDARD 17)
add_compile_options(-O2 -include ${CMAKE_SOURCE_DIR}/amounts.hpp)

add_library(records OBJECT records.cpp)
add_library(subject OBJECT layout.cpp table.cpp)
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_sources(subject PRIVATE kernels.cpp)
  # Real device passes, with no need for ROCm.
  set_source_files_properties(kernels.cpp PROPERTIES
    COMPILE_OPTIONS "-xhip;-nogpuinc;-nogpulib;--offload-arch=gfx90a;--offload-arch=gfx942")
endif()
