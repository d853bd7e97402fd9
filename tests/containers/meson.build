etm_writer = files('etm_writer.c')
test_programs += {
  'etm': etm_writer + files('etm_decoders.c', 'etm_random.c', 'frames.c'),
  'containers': etm_writer + files('perf.c', 'perf_writer.c', 'recordings.c', 'snapshot.c'),
}
