#include "params.cuh"

template <class T, unsigned PER_THREAD>
__global__ void __launch_bounds__(BLOCK) scale(Params params, T *values, size_t n) {
    size_t i = size_t(blockIdx.x) * BLOCK * PER_THREAD + threadIdx.x;
    for (unsigned step = 0; step < PER_THREAD && i < n; step++, i += BLOCK) {
        values[i] = values[i] * params.factor + params.offset;
    }
}
