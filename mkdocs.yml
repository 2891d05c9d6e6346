site_name: deap-kst
site_description: Short formulas from data or black boxes, as a DEAP plugin
site_dir: build/site
strict: true
# The built site also opens from disk.
use_directory_urls: false

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: sphinx
            docstring_section_style: list
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start: index.md
  - Fit a formula:
      - Estimators: estimators.md
      - Noise and the choice of formula: noise.md
      - Categories, dates and missing values: columns.md
      - From a lab table to a figure: lab-table.md
      - Uncertainty and given formulas: uncertainty.md
      - Choosing settings: settings.md
      - Prior knowledge: prior-knowledge.md
      - The command line: command-line.md
      - Data files: data-files.md
      - Saving and resuming: saving.md
      - Exports: exports.md
      - Scale: scale.md
  - Explain a model:
      - Explaining a black box: explaining.md
      - Feature importance with vtf: vtf.md
  - Evolve and teach:
      - Composing a toolbox: toolbox.md
      - Using a deap.gp program: deap-gp.md
      - The course: teaching.md
  - Measurements:
      - Benchmarks: benchmarks.md
      - Speed: speed.md
      - Running benchmarks: benchmarking.md
      - Baselines: baselines.md
      - The paper's tables: paper.md
      - Explanations: explaining-results.md
      - vtf: vtf-experiments.md
  - Reference:
      - API: api.md
      - Glossary: glossary.md
      - The search: search.md
      - Departures from the papers: departures.md
      - Architecture: architecture.md
