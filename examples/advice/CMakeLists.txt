# One directory for each kind of advice. The advice appears for the target KIND-before, and not for KIND-after.
# Some kinds have further pairs: KIND-O2 with optimisation, KIND-templates and KIND-nvcc.
cmake_minimum_required(VERSION 3.19)
project(advice CXX)

set(CMAKE_CXX_STANDARD 17)
option(WITH_CUDA "Add the examples that need nvcc" OFF)
option(WITH_HIP "Add the example that needs clang's AMDGPU target and lld" OFF)

# Adds a library of `count` translation units, each a copy of `source` (NAME.SUFFIX.in) with its number for @UNIT@.
function(add_units target source count)
  add_library(${target} OBJECT)
  string(REGEX REPLACE "^[^.]*(.*)[.]in$" "\\1" suffix ${source})
  foreach(UNIT RANGE 1 ${count})
    configure_file(${source} ${target}/unit${UNIT}${suffix} @ONLY)
    target_sources(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${target}/unit${UNIT}${suffix})
  endforeach()
endfunction()

if(WITH_CUDA)
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_ARCHITECTURES 80 90 CACHE STRING "The GPUs to build for")
  enable_language(CUDA)
  add_subdirectory(parallel-architectures)
  add_subdirectory(fewer-architectures)
endif()

if(WITH_HIP)
  add_subdirectory(host-kernel-body)
endif()

foreach(kind recursive-template lambda-per-call-site extern-template precompiled-header remove-include split-unit
             backend-function unity-build duplicate-compile build-setting)
  add_subdirectory(${kind})
endforeach()
