# libpcap brings in D-Bus, systemd and their libraries, which only `hwcov seeds` should wait for.
seeds_program = executable('hwcov-seeds', 'main.c', '../log.c', dependencies: [core, pcap_reader],
  install: true, install_dir: get_option('libdir') / 'hwcov')
