foreach(side before after)
  add_units(remove-include-${side} user.cpp.in 3)
  target_include_directories(remove-include-${side} PRIVATE ${side})

  if(WITH_CUDA)
    add_units(remove-include-nvcc-${side} user.cu.in 1)
    target_include_directories(remove-include-nvcc-${side} PRIVATE ${side})
  endif()
endforeach()
