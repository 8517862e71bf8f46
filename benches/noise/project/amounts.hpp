// The benchmark redefines one of these in one unit to inject a regression.
#define MORE_STRIDES 0
#define MORE_SLOTS 0
#define MORE_COLUMNS 0
#define MORE_RECORDS 0
#define MORE_TAPS_GFX942 0
#define MORE_TAPS_GFX90A 0
