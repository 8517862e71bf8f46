foreach(side before after)
  add_units(precompiled-header-${side} report.cpp.in 5)
  include(${side}.cmake)
endforeach()
