add_compile_options(-O2)
add_library(split-unit-before OBJECT before/instances.cpp)
add_library(split-unit-after OBJECT after/instances_1.cpp after/instances_2.cpp)
