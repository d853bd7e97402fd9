# Each is tools/NAME.c, which defines NAME_tool. Tools get an event in this order.
translator_tools = ['map', 'exact', 'pt', 'probes', 'heap', 'objects']

core_sources += files('code_cache.c', 'decode_cache.c', 'layout.c', 'links.c', 'tool.c',
  'translator.c', 'unit.c')
core_sources += files('label_check.c', 'label_evaluate.c')
config.set10('HAVE_LABELS', has_labels)
if has_labels
  translator_tools += ['labels', 'uninit']
  core_sources += files('label_routines.c')
else
  core_sources += files('absent.c')
endif
each_tool = []
foreach name : translator_tools
  core_sources += files('tools' / name + '.c')
  each_tool += 'X(@0@_tool)'.format(name)
endforeach
config.set('EACH_TOOL(X)', ' '.join(each_tool))
