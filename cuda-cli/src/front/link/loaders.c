/* Hands the driver machine code in place of the PTX that it was assembled from.
 *
 * The program finds the driver's functions with dlsym, by itself or through our lazy library, and the
 * linker's --wrap leads those lookups here.
 *
 * images.h has a line IMAGE(number, GPUs...) for each file <number>.image. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define HIDDEN __attribute__((visibility("hidden")))

/* A file starts with this, and a fatbin follows. */
struct label {
    char magic[16];
    unsigned __int128 hash;
    uint64_t length, target_at;
};

#define IMAGE(number, ...)                                                                         \
    __asm__(".pushsection .rodata.cuda_platform_image_" #number ", \"a\"\n .balign 16\n"          \
            "cuda_platform_image_" #number ": .incbin \"" #number ".image\"\n .popsection");       \
    extern const struct label cuda_platform_image_##number HIDDEN;
#include "images.h"
#undef IMAGE

static const struct image {
    const struct label *label;
    /* The capabilities that run it, such as 86, and then 0. */
    const short *gpus;
} images[] = {
#define IMAGE(number, ...) {&cuda_platform_image_##number, (const short[]){__VA_ARGS__, 0}},
#include "images.h"
};

static unsigned __int128 hash(const char *text, size_t length) {
    const unsigned __int128 factor = (unsigned __int128)0x2360ED051FC65DA4 << 64 | 0x4385DF649FCCF645;
    unsigned __int128 hash = factor;
    for (size_t at = 0; at < length; at += 16) {
        unsigned __int128 word = 0;
        if (length - at >= 16) memcpy(&word, text + at, 16);
        else memcpy(&word, text + at, length - at);
        hash = (hash ^ word) * factor;
        hash = (hash ^ hash >> 64) * factor;
    }
    return hash;
}

/* A cubin and a fatbin have a zero among their first bytes, so any image can be measured as text. */
static const struct image *image_for(const char *text) {
    size_t length = text ? strlen(text) : 0;
    for (size_t i = 0; i < COUNT(images); i++)
        if (images[i].label->length == length && images[i].label->hash == hash(text, length))
            return &images[i];
    return NULL;
}

void *__real_dlsym(void *library, const char *name);

/* A library is loaded onto a GPU at its first use there, when it is too late to take the text. */
static int runs_on_every_gpu(const struct image *image) {
    enum { MAJOR = 75, MINOR = 76 };
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    const char *forced = getenv("CUDA_FORCE_PTX_JIT");
    if (!driver || (forced && atoi(forced))) return 0;
    int (*get_count)(int *) = __real_dlsym(driver, "cuDeviceGetCount");
    int (*get)(int *, int, int) = __real_dlsym(driver, "cuDeviceGetAttribute");
    int count, major, minor;
    if (!get_count || !get || get_count(&count)) return 0;
    for (int device = 0; device < count; device++) {
        if (get(&major, MAJOR, device) || get(&minor, MINOR, device)) return 0;
        const short *gpu = image->gpus;
        while (*gpu && *gpu != major * 10 + minor) gpu++;
        if (!*gpu) return 0;
    }
    return 1;
}

/* The options for logs, for the time taken, and for the context's own GPU leave the code alone. */
static int keep_code(unsigned count, const int *options) {
    for (unsigned i = 0; i < count; i++)
        if (!options || ((options[i] < 2 || options[i] > 6) && options[i] != 8)) return 0;
    return count <= 8;
}

typedef int load_plain(void *, const void *);
typedef int load_with_options(void *, const void *, unsigned, int *, void **);
typedef int load_library(void *, const void *, int *, void **, unsigned, int *, void **, unsigned);

static int plain(load_plain *load, void *module, const void *text) {
    const struct image *image = image_for(text);
    return image && !load(module, image->label + 1) ? 0 : load(module, text);
}

static int with_options(load_with_options *load, void *module, const void *text, unsigned count,
                        int *options, void **values) {
    const struct image *image = keep_code(count, options) ? image_for(text) : NULL;
    if (image && (values || !count)) {
        /* The driver writes how much it has logged over the size of each buffer. */
        void *given[8];
        for (unsigned i = 0; i < count; i++) given[i] = values[i];
        if (!load(module, image->label + 1, count, options, values)) return 0;
        for (unsigned i = 0; i < count; i++) values[i] = given[i];
    }
    return load(module, text, count, options, values);
}

static int library(load_library *load, void *library, const void *text, int *options, void **values,
                   unsigned count, int *own_options, void **own_values, unsigned own_count) {
    const struct image *image = keep_code(count, options) ? image_for(text) : NULL;
    if (image && runs_on_every_gpu(image) &&
        !load(library, image->label + 1, options, values, count, own_options, own_values, own_count))
        return 0;
    return load(library, text, options, values, count, own_options, own_values, own_count);
}

static void *substitute(const char *name, void *address);

typedef int get_address(const char *, void **, int, uint64_t, void *);

/* The older form of this function has no `status`, and ignores that argument. */
static int address(get_address *get, const char *name, void **found, int version, uint64_t flags,
                   void *status) {
    int result = get(name, found, version, flags, status);
    if (!result) *found = substitute(name, *found);
    return result;
}

#define FUNCTIONS(F)                                                                               \
    F(cuModuleLoadData, plain, load_plain, (void *a, const void *b), a, b)                         \
    F(cuModuleLoadFatBinary, plain, load_plain, (void *a, const void *b), a, b)                    \
    F(cuModuleLoadDataEx, with_options, load_with_options,                                         \
      (void *a, const void *b, unsigned c, int *d, void **e), a, b, c, d, e)                       \
    F(cuLibraryLoadData, library, load_library,                                                    \
      (void *a, const void *b, int *c, void **d, unsigned e, int *f, void **g, unsigned h), a, b,  \
      c, d, e, f, g, h)                                                                            \
    F(cuGetProcAddress, address, get_address,                                                      \
      (const char *a, void **b, int c, uint64_t d, void *e), a, b, c, d, e)                        \
    F(cuGetProcAddress_v2, address, get_address,                                                   \
      (const char *a, void **b, int c, uint64_t d, void *e), a, b, c, d, e)

#define DEFINE(name, how, type, parameters, ...)                                                   \
    static type *real_##name;                                                                      \
    static int our_##name parameters { return how(real_##name, __VA_ARGS__); }
FUNCTIONS(DEFINE)

/* What to give a program for the function `name`, which is at `address`. One that is at another
 * address than before is of another driver or version, and is given as it is. */
static void *substitute(const char *name, void *address) {
#define SUBSTITUTE(function, ...)                                                                  \
    if (address && !strcmp(name, #function)) {                                                     \
        void *known = __sync_val_compare_and_swap((void **)&real_##function, NULL, address);       \
        return !known || known == address ? (void *)our_##function : address;                      \
    }
    FUNCTIONS(SUBSTITUTE)
    return address;
}

HIDDEN void *__wrap_dlsym(void *library, const char *name) {
    return substitute(name, __real_dlsym(library, name));
}
