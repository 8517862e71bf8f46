// A unit whose profile has about as many rows in each table as a unit of Composable Kernel.
#include <chrono>
#include <complex>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <random>
#include <valarray>

#define KERNELS 12
#include "application.cpp"
#include "kernels.cpp"
