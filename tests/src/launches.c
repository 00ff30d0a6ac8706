/* Memory, streams and launches for the stand-in driver, with an H100's limits. Device memory is the
 * host's. It runs no device code, but acts the three kernels of fixtures/typed/cases/launch, and
 * names any kernel with a mangled symbol.
 */
typedef struct { unsigned id, padding, value[16]; } launch_attribute;
typedef struct {
    unsigned grid[3], block[3], shared;
    void *stream;
    launch_attribute *attributes;
    unsigned attribute_count;
} launch_config;

static float factors[2];
static void *opted_in, *has_large_clusters;

static int is(const char *function, const char *name) { return !strncmp(function, name, strlen(name)); }

static int launch_limit(int attribute) {
    static const int limits[128] = {[1] = 1024, 1024, 1024, 64, 0x7fffffff, 65535, 65535,
                                    [16] = 132, [97] = 232448, [120] = 1};
    return attribute < 128 ? limits[attribute] : 0;
}

int cuFuncGetAttribute(int *value, int attribute, void *function) {
    if (attribute == 0) fprintf(stderr, "stand-in: asked about %.5s\n", (char *)function);
    *value = attribute == 0 ? (is(function, "bounded") ? 128 : 1024) : attribute == 8 ? 49152 : 0;
    return 0;
}

int cuFuncSetAttribute(void *function, int attribute, int value) {
    if (attribute == 14) return !(has_large_clusters = function);
    if (attribute != 8 || value > launch_limit(97)) return 1;
    opted_in = function;
    return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void *function, int threads, size_t shared) {
    *blocks = 2048 / threads;
    return 0;
}

int cuOccupancyMaxPotentialClusterSize(int *blocks, void *function, const launch_config *config) {
    *blocks = has_large_clusters == function ? 16 : 8;
    return 0;
}

int cuLaunchKernelEx(const launch_config *config, void *function, void **arguments, void **extra) {
    unsigned threads = config->block[0] * config->block[1] * config->block[2], cluster = 1;
    for (int axis = 0; axis < 3; axis++)
        if (config->block[axis] - 1 >= launch_limit(2 + axis) || config->grid[axis] - 1 >= launch_limit(5 + axis))
            return 1;
    if (threads > (is(function, "bounded") ? 128 : 1024)) return 1;
    if (config->shared > (opted_in == function ? launch_limit(97) : 49152)) return 1;
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == 4) cluster = attribute->value[0];
        if (attribute->id == 2 && attribute->value[0] && config->grid[0] > 132 * (2048 / threads)) return 720;
    }
    if (cluster > (has_large_clusters == function ? 16 : 8) || config->grid[0] % cluster) return 912;
    fprintf(stderr, "stand-in: stream %zu launches\n", (size_t)config->stream);
    if (is(function, "_Z")) return fprintf(stderr, "stand-in: runs %s\n", (char *)function) < 0;
    if (!is(function, "saxpy")) {
        **(unsigned **)arguments[0] = is(function, "bounded") ? config->block[0] : cluster;
        return 0;
    }
    float a = *(float *)arguments[1], *x = *(float **)arguments[2], *y = *(float **)arguments[3];
    for (size_t i = 0; i < *(size_t *)arguments[0]; i++) y[i] += a * factors[1] * x[i];
    return 0;
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared, void *stream, void **arguments, void **extra) {
    launch_config config = {{gx, gy, gz}, {bx, by, bz}, shared, stream};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}

int cuModuleLoadData(struct module **module, const char *image) { return cuModuleLoadDataEx(module, image, 0, 0, 0); }

int cuModuleGetGlobal_v2(void **address, size_t *size, struct module *module, const char *name) {
    *address = factors;
    *size = sizeof factors;
    return strcmp(name, "factors") ? 500 : 0;
}

int cuMemAlloc_v2(void **address, size_t size) { return !(*address = malloc(size)); }
int cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyHtoDAsync_v2(void *to, const void *from, size_t size, void *stream) { return !memcpy(to, from, size); }
int cuMemcpyDtoHAsync_v2(void *to, const void *from, size_t size, void *stream) { return !memcpy(to, from, size); }

/* Streams and events are numbered from 11, past the driver's own special streams. */
int cuStreamCreate(size_t *stream, unsigned flags) {
    static size_t last = 10;
    *stream = ++last;
    return 0;
}

int cuEventCreate(size_t *event, unsigned flags) {
    static size_t last = 10;
    *event = ++last;
    return 0;
}

int cuStreamWaitEvent(size_t stream, size_t event, unsigned flags) {
    return fprintf(stderr, "stand-in: stream %zu waits for %zu\n", stream, event) < 0;
}

int cuEventRecord(size_t event, size_t stream) {
    return fprintf(stderr, "stand-in: stream %zu records %zu\n", stream, event) < 0;
}

int cuCtxSynchronize() { return 0; }
int cuDevicePrimaryCtxRelease_v2() { return 0; }
int cuEventDestroy_v2() { return 0; }
int cuMemFree_v2() { return 0; }
int cuStreamDestroy_v2() { return 0; }
int cuStreamSynchronize() { return 0; }
