#include "../kernels/params.cuh"

static __global__ void add_scaled(Params params, const float *values, size_t n, float *total) {
    size_t i = size_t(blockIdx.x) * BLOCK + threadIdx.x;
    if (i < n) {
        atomicAdd(total, values[i] * params.factor + params.offset);
    }
}

extern "C" cudaError_t launch_sum(Params params, const float *values, size_t n, float *total,
                                  cudaStream_t stream) {
    cudaError_t status = cudaMemsetAsync(total, 0, sizeof *total, stream);
    if (status != cudaSuccess || n == 0) {
        return status;
    }
    add_scaled<<<(n + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(params, values, n, total);
    return cudaGetLastError();
}
