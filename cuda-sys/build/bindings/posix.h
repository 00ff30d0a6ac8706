/* The POSIX types that cuFile uses, as they are on 64-bit Linux, its only system. */
#ifndef CUDA_PLATFORM_POSIX_H
#define CUDA_PLATFORM_POSIX_H

typedef long ssize_t;
typedef long off_t;
typedef long loff_t;
struct timespec {
    long tv_sec;
    long tv_nsec;
};

#endif
