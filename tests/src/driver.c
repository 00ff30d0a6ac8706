/* A stand-in for libcuda.so.1.
 *
 * VERSION   what cuDriverGetVersion gives, such as 13000
 * GPUS      the capabilities, each followed by a comma: 90,70,
 * STUB      every call returns 34
 * INIT      what cuInit returns
 * CRASH     cuInit crashes
 * HANG      cuInit never returns
 * HANG_IF   cuInit does not return while the file of this name exists
 * CHATTY    cuInit prints a line that looks like a cargo directive
 * MODULES   adds the calls of modules.c
 * LAUNCHES  with MODULES, adds the calls of launches.c
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef INIT
#define INIT 0
#endif

#ifdef STUB
#define RESULT(status) 34
#else
#define RESULT(status) (status)
#endif

static const int installed[] = {GPUS 0};
static int visible[sizeof installed / sizeof *installed];
static int count;

int cuDriverGetVersion(int *version) {
    *version = VERSION;
    return RESULT(0);
}

int cuInit(unsigned flags) {
#ifdef CRASH
    raise(SIGSEGV);
#endif
#ifdef HANG
    for (;;) sleep(1);
#endif
#ifdef HANG_IF
    while (!access(HANG_IF, F_OK)) usleep(10000);
#endif
#ifdef CHATTY
    puts("cargo::error=from the driver");
    fflush(stdout);
#endif
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    count = 0;
    for (int i = 0; installed[i]; i++)
        if (!mask || strchr(mask, '0' + i)) visible[count++] = installed[i];
    return RESULT(INIT ? INIT : count ? 0 : 100);
}

int cuDeviceGetCount(int *out) {
    *out = count;
    return RESULT(0);
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return RESULT(ordinal < count ? 0 : 101);
}

#ifdef LAUNCHES
static int launch_limit(int attribute);
#else
#define launch_limit(attribute) 0
#endif

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 75 ? visible[device] / 10 : attribute == 76 ? visible[device] % 10 : launch_limit(attribute);
    return RESULT(0);
}

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "Stand-in %d", visible[device]);
    return RESULT(0);
}

#ifdef MODULES
#include "modules.c"
#endif
#ifdef LAUNCHES
#include "launches.c"
#endif
