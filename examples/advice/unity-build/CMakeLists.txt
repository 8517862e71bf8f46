add_library(unity-build-before OBJECT join.cpp pad.cpp quote.cpp trim.cpp)

add_library(unity-build-after OBJECT join.cpp pad.cpp quote.cpp trim.cpp)
set_target_properties(unity-build-after PROPERTIES UNITY_BUILD ON)
