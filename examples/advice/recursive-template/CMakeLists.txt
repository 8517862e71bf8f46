foreach(side before after)
  add_library(recursive-template-${side} OBJECT layouts.cpp)
  target_include_directories(recursive-template-${side} PRIVATE ${side})

  add_library(recursive-template-O2-${side} OBJECT filters.cpp)
  target_include_directories(recursive-template-O2-${side} PRIVATE ${side})
  target_compile_options(recursive-template-O2-${side} PRIVATE -O2)

  if(WITH_CUDA)
    add_library(recursive-template-nvcc-${side} OBJECT layouts.cu)
    target_include_directories(recursive-template-nvcc-${side} PRIVATE ${side})
  endif()
endforeach()
