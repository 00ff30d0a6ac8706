struct Params {
    float factor;
    float offset;
};

__global__ void scale(Params params, float *values, size_t n) {
    size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
    if (i < n) {
        values[i] = values[i] * params.factor + params.offset;
    }
}
