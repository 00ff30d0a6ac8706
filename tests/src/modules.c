/* Contexts and modules for the stand-in driver. It reads real images, and refuses them as NVIDIA's
 * driver does, but it runs nothing.
 *
 * LOAD      what every load returns, with a line in the error log
 */
#include <elf.h>
#include <stdint.h>

/* A context's address is reused, as it is by the real driver, and its id is not. */
static struct context {
    int device;
    unsigned long long id;
} contexts[sizeof visible / sizeof *visible];
static __thread struct context *current;

int cuDevicePrimaryCtxRetain(struct context **context, int device) {
    static unsigned long long last_id;
    *context = &contexts[device];
    if (!contexts[device].id) contexts[device] = (struct context){device, ++last_id};
    return 0;
}

int cuDevicePrimaryCtxReset_v2(int device) {
    contexts[device].id = 0;
    return 0;
}

int cuCtxSetCurrent(struct context *context) {
    current = context;
    return 0;
}

int cuCtxGetCurrent(struct context **context) {
    *context = current;
    return 0;
}

int cuCtxGetId(struct context *context, unsigned long long *id) {
    *id = context->id;
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = current->device;
    return 0;
}

static int cubin_status(int built, int gpu) { return built / 10 == gpu / 10 && built <= gpu ? 0 : 209; }

static int ptx_status(int built, int gpu, int isa) {
    /* CUDA 12.4 reads PTX 8.4, and 13.0 reads 9.0. */
    int newest = (VERSION / 1000 - 4) * 10 + VERSION % 1000 / 10;
    return built > gpu ? 209 : isa > newest ? 222 : 0;
}

static int fatbin_status(const char *image, int gpu) {
    struct entry {
        uint16_t kind, version;
        uint32_t header_size;
        uint64_t size, unused;
        uint16_t minor, major;
        uint32_t arch;
    };
    int status = 209;
    for (const char *at = image + 16; status && at < image + 16 + *(uint64_t *)(image + 8);) {
        const struct entry *entry = (const void *)at;
        int own = entry->kind == 1 ? ptx_status(entry->arch, gpu, entry->major * 10 + entry->minor)
                                   : cubin_status(entry->arch, gpu);
        if (own != 209) status = own;
        at += entry->header_size + entry->size;
    }
    return status;
}

/* The part of an image that has its functions' names. */
struct module {
    size_t size;
    char bytes[];
};

int cuModuleLoadDataEx(struct module **module, const char *image, unsigned options, int *keys, void **values) {
#ifdef LOAD
    for (unsigned i = 0; i < options; i++)
        if (keys[i] == 5) strcpy(values[i], "a line of the driver's log");
    return LOAD;
#endif
    int gpu = visible[current->device], status, major, minor, built;
    size_t size;
    if (*(uint32_t *)image == 0xBA55ED50) {
        status = fatbin_status(image, gpu);
        size = 16 + *(uint64_t *)(image + 8);
    } else if (!memcmp(image, ELFMAG, SELFMAG)) {
        const Elf64_Ehdr *elf = (const void *)image;
        status = cubin_status(elf->e_flags >> (elf->e_ident[EI_ABIVERSION] > 7 ? 8 : 0) & 255, gpu);
        size = elf->e_shoff;
    } else {
        sscanf(strstr(image, "\n.version"), " .version %d.%d .target sm_%d", &major, &minor, &built);
        status = ptx_status(built, gpu, major * 10 + minor);
        size = strlen(image);
    }
    if (status) return status;
    *module = malloc(sizeof **module + size);
    (*module)->size = size;
    memcpy((*module)->bytes, image, size);
    return 0;
}

int cuModuleUnload(struct module *module) {
    free(module);
    fputs("stand-in: unloaded\n", stderr);
    return 0;
}

int cuModuleGetFunction(void **function, struct module *module, const char *name) {
    size_t length = strlen(name);
    for (char *at = module->bytes + 1; at + length < module->bytes + module->size; at++)
        if (strchr(" ", at[-1]) && !memcmp(at, name, length) && strchr("(", at[length])) {
            *function = at;
            return 0;
        }
    return 500;
}
