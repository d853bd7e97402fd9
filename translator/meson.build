# Each is tools/NAME.c, which defines NAME_tool. Tools get an event in this order.
translator_tools = ['map', 'exact', 'pt', 'probes', 'heap', 'objects', 'labels', 'uninit']

core_sources += files('code_cache.c', 'label_evaluate.c')
config.set10('HAVE_CODEGEN', has_codegen)
if has_codegen
  core_sources += files('layout.c', 'label_routines.c', 'links.c', 'decode_cache.c', 'tool.c', 'translator.c', 'unit.c')
  each_tool = []
  foreach name : translator_tools
    core_sources += files('tools' / name + '.c')
    each_tool += 'X(@0@_tool)'.format(name)
  endforeach
  config.set('EACH_TOOL(X)', ' '.join(each_tool))
else
  core_sources += files('absent.c')
endif
core_sources += files('label_check.c')
