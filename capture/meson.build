core_sources += files('aflnet.c', 'conversations.c', 'flow.c', 'fragments.c', 'packet.c', 'seed_folder.c',
  'services.c')
# Not in the core, which every command loads; see cli/seeds/.
pcap_reader = declare_dependency(sources: files('pcap_file.c'),
  dependencies: cc.find_library('pcap', has_headers: 'pcap/pcap.h'))
