__global__ void hash(unsigned* values) {
    unsigned state = threadIdx.x;
#pragma unroll
    for (int round = 0; round < 1000; ++round) state = (state ^ values[round]) * (state >> 3) + round;
    values[threadIdx.x] = state;
}
