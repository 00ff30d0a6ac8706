#include <cub/device/device_reduce.cuh>

namespace {

struct Buffer {
    void *data = nullptr;
    ~Buffer() { cudaFree(data); }
};

#define TRY(call) if (cudaError_t status = (call)) return cudaGetErrorString(status)

}  // namespace

// Sums `count` values into `total`. Returns null, or what went wrong.
extern "C" const char *gpu_sum(const long long *values, int count, long long *total) {
    Buffer input, output, scratch;
    TRY(cudaMalloc(&input.data, count * sizeof *values));
    TRY(cudaMalloc(&output.data, sizeof *total));
    TRY(cudaMemcpy(input.data, values, count * sizeof *values, cudaMemcpyHostToDevice));

    auto in = static_cast<const long long *>(input.data);
    auto out = static_cast<long long *>(output.data);
    size_t bytes = 0;
    // Without scratch space, CUB only says how much it needs.
    TRY(cub::DeviceReduce::Sum(nullptr, bytes, in, out, count));
    TRY(cudaMalloc(&scratch.data, bytes));
    TRY(cub::DeviceReduce::Sum(scratch.data, bytes, in, out, count));
    TRY(cudaMemcpy(total, out, sizeof *total, cudaMemcpyDeviceToHost));
    return nullptr;
}
