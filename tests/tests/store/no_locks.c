/* Preloaded, makes locks fail as they do on an NFS mount without a lock daemon. */
#include <errno.h>

int flock(int file, int operation) {
    errno = ENOLCK;
    return -1;
}
