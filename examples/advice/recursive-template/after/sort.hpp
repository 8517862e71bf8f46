// The same sort as a constexpr loop: one instantiation in total.
#pragma once

template <int... Values> struct Sort {
    struct Array {
        int at[sizeof...(Values)];
    };
    static constexpr Array sorted = [] {
        Array values{{Values...}};
        for (unsigned next = 1; next < sizeof...(Values); ++next) {
            const int value = values.at[next];
            unsigned index = next;
            for (; index > 0 && value < values.at[index - 1]; --index) values.at[index] = values.at[index - 1];
            values.at[index] = value;
        }
        return values;
    }();
    static constexpr int first = sorted.at[0];
};
