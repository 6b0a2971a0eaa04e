site_name: mvrl
site_description: Multi-view representation learning with few labels
strict: true
use_directory_urls: false  # the site then also opens from a folder
hooks: [scripts/api_page.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

not_in_nav: /results/

markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables, toc: {permalink: true}]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            extensions: [scripts/api_page.py]
            docstring_options: {warnings: false}  # it cannot see declared settings; tests/test_docstrings.py checks them
            docstring_section_style: list
            merge_init_into_class: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false

nav:
  - Home: index.md
  - Your paper:
      - From a method to a paper: to-a-paper.md
      - Sweeps: sweeps.md
      - Protocols: protocols.md
      - Reports: reports.md
      - A method of your own: own-method.md
      - Clusters and containers: clusters.md
      - Data sets: datasets.md
  - Your study:
      - Tutorial: tutorial.md
      - Your data: your-data.md
      - Fit, verdict, predictions: studies.md
      - Which features matter: features.md
      - A marker panel, and risks: panel-and-risks.md
      - No labels: no-labels.md
  - Your quiz:
      - Grading: grading.md
  - Methods:
      - All methods: methods.md
      - Adaptive and the baselines: adaptive.md
      - Probabilistic CCA: pcca.md
      - The MvDGAT paper: paper.md
      - MvDGAT's ablation: ablation.md
      - Performance: performance.md
  - Code:
      - Python: python.md
      - API reference: api.md
      - Architecture: architecture.md
