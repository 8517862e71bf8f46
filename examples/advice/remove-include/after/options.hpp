#pragma once

struct Options {
    const char* filter;
};
