foreach(side before after)
  add_library(lambda-per-call-site-${side} OBJECT tiles.cpp)
  target_include_directories(lambda-per-call-site-${side} PRIVATE ${side} .)

  add_library(lambda-per-call-site-O2-${side} OBJECT queues.cpp)
  target_include_directories(lambda-per-call-site-O2-${side} PRIVATE ${side})
  target_compile_options(lambda-per-call-site-O2-${side} PRIVATE -O2)
endforeach()
