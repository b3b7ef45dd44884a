site_name: surrograph
# Plain files, so that site/index.html works without a server.
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - chemist.md
      - analyst.md
      - researcher.md
  - Topics:
      - models.md
      - statistics.md
      - subgraphs.md
      - findings.md
      - questions.md
      - evaluation.md
      - comparing.md
      - reports.md
      - many.md
      - speed.md
      - saving.md
      - cli.md
      - gam.md
      - limits.md
  - Look up:
      - reference.md
      - reference-plugins.md
      - glossary.md
      - zoo.md
      - benchmarks/README.md
  - Extend:
      - plugins.md
      - fused.md
      - architecture.md

not_in_nav: benchmarks/*
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            docstring_style: numpy
            # Types are in the signatures, and `**options` is spelt out when the module is imported.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_", "!^surrograph_"]
            inherited_members: true
            members_order: [__all__, source]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
