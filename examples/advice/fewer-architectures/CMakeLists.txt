foreach(side before after)
  add_library(fewer-architectures-${side} OBJECT ../parallel-architectures/mix.cu)
endforeach()
set_target_properties(fewer-architectures-after PROPERTIES CUDA_ARCHITECTURES 90)
