# What the docs show without saying whose it is, so that no script can tell. Add to this before you add a release.
# `add_release` keeps what that release has and its docs mention.

names: [analyzer `uses`, option `uses.background`, option `symbolic.background`]

members:  # A keyword ends in `=`.
  anefw.Loader: [probe, load]
  anefw.Differ: [accepts, diff, requires]
  anefw.Analyzer:
    [name, version, produces, requires, accepts, split, split_with, analyze, combine, views, queries, column_formats,
     spec_files]
  anefw.CorpusAnalyzer: [name, version, produces, requires, accepts, analyze, views, queries, column_formats, spec_files]
  anefw.Context: [findings, part]
  anefw.Corpus: [query, images]
  anefw.Finding: [view, subject, summary, index, evidence, evidence=]
  anefw.Exporter: [format, description, export]
  anefw.ExportRequest: [specs, generation, images, select, address_columns, rows]
  anefw.Device: [name, read, write]
  anefw.Image: [describe]
  anefw.ProgramImage: [tensors]
  anefw.Environment: [plugins, plugin_dirs=, spec_dirs=]
  anefw.analyze: [environment=]
  anefw.query: [environment=]
  anefw.load: [environment=]
  anefw.load_program: [environment=]
  anefw.save: [environment=]
  anefw.diff: [environment=]
  anefw.export: [generation=, images=, db=, environment=]
  anefw.isa.Tensor: [name, shape, dtype, size]
  anefw.graph.Network: [layers]
  anefw_compile.Builder: [input, linear, add, conv, matmul, softmax, build]
  anefw_compile.Builder.linear: [activation=]
  anefw_memory.group_by_page: [addresses=, page_size=]
  anefw_report.report: [db=, environment=]
