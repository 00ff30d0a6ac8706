/* Some crates learn from a variable where the toolkit's headers or programs are. This sets it
 * before `main`, when there is no other thread yet, unless the user has. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int has(const char *root, const char *file) {
    char path[PATH_MAX];
    return snprintf(path, PATH_MAX, "%s/%s", root, file) < PATH_MAX && access(path, R_OK) == 0;
}

static int is_toolkit(const char *root) {
    return root && *root && (has(root, "include/cuda_runtime.h") || has(root, "bin/tileiras"));
}

__attribute__((constructor)) static void name_the_toolkit(void) {
    static const char *const variables[] = {VARIABLES NULL};
    char own[PATH_MAX] = "";
    if (readlink("/proc/self/exe", own, sizeof own - 1) > 0) *strrchr(own, '/') = 0;
    const char *const roots[] = {own, secure_getenv("CUDA_PLATFORM_ROOT"), BUILD_ROOT};
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++)
        for (const char *const *name = variables; *name && is_toolkit(roots[i]); name++)
            setenv(*name, roots[i], 0);
}
