extern "C" __global__ void square(unsigned n, float *values) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        values[i] *= values[i];
    }
}
