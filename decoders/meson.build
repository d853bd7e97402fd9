core_sources += files('backlog.c', 'blocks.c', 'edges.c', 'flow.c', 'flow_cache.c', 'pipeline.c',
  'protocols.c', 'section.c', 'steps.c', 'tails.c', 'tally.c')
core_sources += files('containers/code.c', 'containers/container.c', 'containers/raw_pt.c')
core_sources += files('recording/manifest.c', 'recording/reader.c', 'recording/writer.c')
core_sources += files('pt/counter.c', 'pt/errata.c', 'pt/inner_loop.c', 'pt/journal.c',
  'pt/packet.c', 'pt/psb_shapes.c', 'pt/pt.c', 'pt/sections.c', 'pt/tuned.c', 'pt/walk.c')
if libipt.found()
  core_sources += files('pt/libipt_decode.c', 'pt/libipt_run.c', 'pt/reference.c')
endif

core_sources += files('etm/aarch32.c', 'etm/follower.c', 'etm/frames.c', 'etm/packet.c',
  'etm/protocol.c', 'etm/runs.c', 'etm/speculation.c', 'etm/tuned.c', 'etm/unit.c')
if opencsd.found()
  core_sources += files('etm/ranges.c', 'etm/reference.c')
endif
core_sources += files('containers/demux.c', 'containers/pipe.c', 'containers/raw_etm.c',
  'containers/snapshot/devices.c', 'containers/snapshot/ini.c', 'containers/snapshot/snapshot.c')
core_sources += files('containers/perf/code.c', 'containers/perf/etm.c', 'containers/perf/feed.c',
  'containers/perf/file.c', 'containers/perf/index.c', 'containers/perf/inflate.c',
  'containers/perf/kcore.c', 'containers/perf/layouts.c', 'containers/perf/perf.c',
  'containers/perf/pt.c', 'containers/perf/pt_clock.c', 'containers/perf/tasks.c')
