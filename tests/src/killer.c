/* Preloaded into one process, kills it before its KILL_AT-th change to the file system or start of
 * a program. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

/* <signal.h> would declare the functions below with their real types. */
int raise(int);
#define SIGKILL 9

static int remaining;

__attribute__((constructor)) static void start(void) {
    remaining = atoi(getenv("KILL_AT"));
    unsetenv("LD_PRELOAD");
}

/* None of these takes more than six integer or pointer arguments, so one shape serves all. */
#define STEP(name)                                                                 \
    long name(long a, long b, long c, long d, long e, long f) {                    \
        if (--remaining == 0) raise(SIGKILL);                                      \
        return ((long (*)(long, long, long, long, long, long))dlsym(RTLD_NEXT, #name))(a, b, c, d, e, f); \
    }

STEP(mkdir)
STEP(rename)
STEP(linkat)
STEP(symlink)
STEP(unlink)
STEP(unlinkat)
STEP(write)
STEP(futimens)
STEP(posix_spawnp)
STEP(fork)
