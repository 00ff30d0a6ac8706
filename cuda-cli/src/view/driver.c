/* Stands in for libcuda when a program is linked, and forwards each call to the real driver.
 *
 * A program that is linked to libcuda itself does not start on a machine without one. With this, it
 * starts, and its calls fail with a status. functions.h has a line FUNCTION(name) for each function
 * of the driver. */
#include <dlfcn.h>

enum { SUCCESS = 0, NO_DEVICE = 100, NOT_FOUND = 500 };

static int no_driver(void) { return NO_DEVICE; }
static int no_function(void) { return NOT_FOUND; }

/* Callers ask for the name of the status that they got, and do not expect that to fail too. */
static int error_name(int status, const char **text) {
    (void)status;
    *text = "CUDA_ERROR_NO_DEVICE";
    return SUCCESS;
}

static int error_string(int status, const char **text) {
    (void)status;
    *text = "no NVIDIA driver is installed";
    return SUCCESS;
}

/* A jump leaves the arguments where they are, whatever their types. The symbols are weak because
 * several crates of one program may each ask for -lcuda, and hidden so that a shared library does
 * not offer them to others in the driver's place. */
#if defined(__x86_64__)
#define JUMP(slot) "jmp *" slot "(%rip)"
#elif defined(__aarch64__)
#define JUMP(slot) "adrp x16, " slot "\nldr x16, [x16, :lo12:" slot "]\nbr x16"
#endif

#define FUNCTION(name)                                                                             \
    __attribute__((weak, visibility("hidden"))) void *cuda_platform_##name = (void *)no_driver;    \
    __asm__(".pushsection .text\n.weak " #name "\n.hidden " #name "\n.type " #name ", %function\n" \
            ".balign 4\n" #name ":\n" JUMP("cuda_platform_" #name) "\n.popsection");
#include "functions.h"
#undef FUNCTION

static void *find(void *driver, const char *name) {
    void *function = dlsym(driver, name);
    return function ? function : (void *)no_function;
}

/* The priority puts it before other constructors, which may call the driver. */
__attribute__((constructor(101))) static void open_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_GLOBAL);
    if (driver) {
#define FUNCTION(name) cuda_platform_##name = find(driver, #name);
#include "functions.h"
    } else {
        cuda_platform_cuGetErrorName = (void *)error_name;
        cuda_platform_cuGetErrorString = (void *)error_string;
    }
    /* The program's own first call of dlerror must not see our failures. */
    dlerror();
}
