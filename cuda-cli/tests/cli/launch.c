/* The stand-in driver, with a launch that does on the CPU what `doctor`'s kernel does.
 *
 * LOAD      what cuModuleLoad returns for a fatbin
 * DIES      cuLaunchKernel crashes
 * STALLS    cuLaunchKernel never returns
 * WRONG     one result is wrong
 */
#include "../../../tests/src/driver.c"

#ifndef LOAD
#define LOAD 0
#endif

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = &visible[device];
    return 0;
}

int cuCtxSetCurrent(void *context) { return context ? 0 : 201; }

int cuModuleLoad(void **module, const char *path) {
    unsigned magic = 0;
    FILE *file = *module = fopen(path, "rb");
    return file && fread(&magic, sizeof magic, 1, file) && magic == 0xBA55ED50 ? LOAD : 200;
}

int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    return strcmp(name, "squares") ? 500 : 0;
}

int cuMemAlloc_v2(void **memory, size_t bytes) {
    *memory = calloc(bytes, 1);
    return 0;
}

int cuLaunchKernel(void *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, void *stream, void **arguments, void **extra) {
#ifdef DIES
    raise(SIGKILL);
#endif
#ifdef STALLS
    for (;;) sleep(1);
#endif
    if (!function || gx * gy * gz * by * bz != 1 || shared || stream || extra) return 1;
    unsigned *out = *(unsigned **)arguments[0];
    for (unsigned thread = 0; thread < bx; thread++) out[thread] = thread * thread + 1;
#ifdef WRONG
    out[5] = 0;
#endif
    return 0;
}

int cuCtxSynchronize(void) { return 0; }

int cuMemcpyDtoH_v2(void *host, void *device, size_t bytes) {
    memcpy(host, device, bytes);
    return 0;
}
