subdir(host_arch)
