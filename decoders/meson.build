core_sources += files('blocks.c', 'edges.c', 'flow.c', 'flow_cache.c', 'pipeline.c', 'protocols.c',
  'steps.c', 'tails.c', 'tally.c')
core_sources += files('containers/code.c', 'containers/container.c', 'containers/raw_pt.c')
core_sources += files('recording/manifest.c', 'recording/reader.c', 'recording/writer.c')
core_sources += files('pt/counter.c', 'pt/inner_loop.c', 'pt/journal.c', 'pt/packet.c', 'pt/pt.c',
  'pt/tuned.c', 'pt/walk.c')
if libipt.found()
  core_sources += files('pt/libipt_decode.c', 'pt/libipt_run.c', 'pt/reference.c')
endif

core_sources += files('etm/frames.c')
