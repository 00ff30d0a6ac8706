/* Stands in for one of CUDA's libraries when a program is linked, and opens the real one at the
 * first call. Without it the program still starts, and its calls fail with a status.
 *
 * library.h defines:
 *   FILE_NAME           the library's file
 *   OPENED_FIRST        the files that it needs, each followed by a comma
 *   BUILD_FOLDER        where those were when the program was built, or ""
 *   RESULT              the type of its statuses
 *   NO_LIBRARY          the status for a missing library
 *   NO_FUNCTION         the status for a function that the library lacks
 *   IS_DRIVER, IS_NVML  1 for that library, else 0
 * functions.h has a line FUNCTION(name, failure) for each function.
 *
 * Nothing here takes a lock. Threads that race to a first call all open the same file, and store
 * the same address. Every name but the functions' is local, since a link may name a library twice. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "library.h"
#include "trampoline.h"

#include "functions.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* The linker gathers one of these for each library that the program calls. From them `bundle` too
 * learns what a finished program needs. */
struct library {
    char name[64];
};
extern struct library __start_cuda_platform_libraries[] __attribute__((visibility("hidden")));
extern struct library __stop_cuda_platform_libraries[] __attribute__((visibility("hidden")));

#if IS_DRIVER || IS_NVML

static void *open_library(void) { return dlopen(FILE_NAME, RTLD_LAZY | RTLD_GLOBAL); }

#else

__attribute__((used, section("cuda_platform_libraries"))) static struct library this_library = {
    FILE_NAME};

/* The first `length` bytes of `start`, and then `rest`. */
struct folder {
    const char *start;
    int length;
    const char *rest;
};

static struct folder under(const char *path, const char *rest) {
    return (struct folder){path, path ? (int)strlen(path) : 0, rest};
}

static struct folder lib_beside(const char *file) {
    const char *slash = file ? strrchr(file, '/') : NULL;
    return (struct folder){file, slash ? (int)(slash + 1 - file) : 0, "lib"};
}

/* Whether `folder` has the file `name`, whose path is then in `path`. */
static int has(struct folder folder, const char *name, char path[PATH_MAX]) {
    return folder.length > 0 &&
           snprintf(path, PATH_MAX, "%.*s%s/%s", folder.length, folder.start, folder.rest, name) <
               PATH_MAX &&
           access(path, R_OK) == 0;
}

static int has_all(struct folder folder, char path[PATH_MAX]) {
    struct library *library = __start_cuda_platform_libraries;
    while (library < __stop_cuda_platform_libraries && has(folder, library->name, path))
        library++;
    return library == __stop_cuda_platform_libraries;
}

static void *open_in(struct folder folder, char path[PATH_MAX]) {
    static const char *const first[] = {OPENED_FIRST NULL};
    if (!has(folder, this_library.name, path)) return NULL;
    /* The loader would look for these elsewhere, and might find another release's. */
    for (const char *const *name = first; *name; name++)
        if (!dlopen(*name, RTLD_LAZY | RTLD_NOLOAD) && has(folder, *name, path))
            dlopen(path, RTLD_LAZY);
    return has(folder, FILE_NAME, path) ? dlopen(path, RTLD_LAZY) : NULL;
}

static void *open_library(void) {
    /* A handle that one copy of a library made is of no use to another. */
    void *library = dlopen(FILE_NAME, RTLD_LAZY | RTLD_NOLOAD);
    char program[PATH_MAX] = "", path[PATH_MAX];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = 0;
    /* If this code is in a shared library, that is the program as far as its author knows. */
    Dl_info module = {0};
    dladdr(&this_library, &module);
    /* For the program itself the loader gives argv[0], which is whatever the caller chose. */
    int is_shared = module.dli_fname && strstr(module.dli_fname, ".so");
    const char *root = secure_getenv("CUDA_PLATFORM_ROOT");
    const struct folder folders[] = {
        lib_beside(is_shared ? module.dli_fname : NULL),
        lib_beside(program),
        under(root, "/lib64"),
        under(root, "/lib"),
        under(root, "/targets/" TARGET_FOLDER "/lib"),
        under(root, "/lib/" MULTIARCH),
        under(BUILD_FOLDER, ""),
    };
    for (size_t i = 0; !library && i < COUNT(folders); i++)
        if (has_all(folders[i], path)) library = open_in(folders[i], path);
    for (size_t i = 0; !library && i < COUNT(folders); i++) library = open_in(folders[i], path);
    return library ? library : dlopen(FILE_NAME, RTLD_LAZY);
}

#endif

static RESULT no_library(void) { return (RESULT){NO_LIBRARY}; }
static RESULT no_function(void) { return (RESULT){NO_FUNCTION}; }

/* Callers ask what the status that they got means, and do not expect that to fail too. */
static const char *status_text(void) { return FILE_NAME " could not be loaded"; }

#if IS_DRIVER
static int driver_status_name(int status, const char **text) {
    (void)status;
    *text = "CUDA_ERROR_NO_DEVICE";
    return 0;
}

static int driver_status_text(int status, const char **text) {
    (void)status;
    *text = "no NVIDIA driver is installed";
    return 0;
}
#endif

/* What `function` does in place of its work. `library` is null if that is what is missing. */
static void *stand_in(const struct function *function, void *library) {
#if IS_DRIVER
    if (!library && !strcmp(function->name, "cuGetErrorName")) return (void *)driver_status_name;
    if (!library && !strcmp(function->name, "cuGetErrorString")) return (void *)driver_status_text;
#endif
    if (function->failure == GIVES_STATUS) return (void *)(library ? no_function : no_library);
    if (function->failure == GIVES_TEXT && !library) return (void *)status_text;
    fprintf(stderr, "cuda-platform: %s needs %s" FILE_NAME ", and has no way to report an error\n",
            function->name, library ? "a newer " : "");
    abort();
}

static void report_absence(void) {
    static char is_reported;
    const char *why = dlerror();
    /* A machine without a GPU is no fault, and the status says all there is to say. */
    if (IS_DRIVER || __atomic_exchange_n(&is_reported, 1, __ATOMIC_RELAXED)) return;
    fprintf(stderr, "cuda-platform: cannot load " FILE_NAME " (%s); %s\n", why ? why : "not found",
            IS_NVML ? "it comes with NVIDIA's driver"
                    : "put it in lib/ beside the program, or set CUDA_PLATFORM_ROOT to a toolkit");
}

/* The first call of each function comes here, and then goes on to the address that this gives. */
__attribute__((used)) static void *resolve(struct function *function) {
    static void *opened;
    void *library = __atomic_load_n(&opened, __ATOMIC_ACQUIRE);
    if (!library) {
        library = open_library();
        if (library) __atomic_store_n(&opened, library, __ATOMIC_RELEASE);
        else report_absence();
    }
    void *target = library ? dlsym(library, function->name) : NULL;
    if (!target) target = stand_in(function, library);
    /* The program's own next call of dlerror must not see our failures. */
    dlerror();
    __atomic_store_n(&function->target, target, __ATOMIC_RELEASE);
    return target;
}
