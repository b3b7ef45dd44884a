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
  - models.md
  - Questions:
      - Why this rather than that?: contrasts.md
      - By which path?: paths.md
      - Why was it flagged, and what if?: analyst.md
      - Which few edges decide it?: subgraphs.md
      - Which chemical groups drive it?: chemist.md
      - What does the model lean on?: audits.md
      - What recurs over many predictions?: findings.md
      - What rule has it learned?: rules.md
      - Would a retrained model agree?: researcher.md
      - How faithful is the explanation?: evaluation.md
  - Topics:
      - statistics.md
      - reports.md
      - speed.md
      - fused.md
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
