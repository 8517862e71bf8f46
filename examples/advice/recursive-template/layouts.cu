#include "layouts.cpp"
