#pragma once
#include <regex>

struct Options {
    const char* filter;
};
