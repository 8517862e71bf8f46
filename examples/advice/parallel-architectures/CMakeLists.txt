foreach(side before after)
  add_library(parallel-architectures-${side} OBJECT mix.cu)
endforeach()
target_compile_options(parallel-architectures-after PRIVATE --threads=2)
