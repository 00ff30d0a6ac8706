cuda_platform::include_kernels!();
