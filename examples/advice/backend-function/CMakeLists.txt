foreach(side before after)
  add_library(backend-function-${side} OBJECT ${side}/mix.cpp)
  target_compile_options(backend-function-${side} PRIVATE -O2)

  add_library(backend-function-templates-${side} OBJECT blend.cpp)
  target_include_directories(backend-function-templates-${side} PRIVATE ${side})
  target_compile_options(backend-function-templates-${side} PRIVATE -O2)
endforeach()
