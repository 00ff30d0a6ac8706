// Each thread computes a square of the product in registers. SALT keeps a cold build cold.
template <class T, int TILE> __global__ void gemm(const T *a, const T *b, T *c, int n) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * TILE;
    int column = (blockIdx.x * blockDim.x + threadIdx.x) * TILE;
    T sums[TILE][TILE] = {{T(SALT)}};
    for (int k = 0; k < n; k++) {
#pragma unroll
        for (int at = 0; at < TILE * TILE; at++) {
            sums[at / TILE][at % TILE] += a[(row + at / TILE) * n + k] * b[k * n + column + at % TILE];
        }
    }
#pragma unroll
    for (int at = 0; at < TILE * TILE; at++) {
        c[(row + at / TILE) * n + column + at % TILE] = sums[at / TILE][at % TILE];
    }
}
