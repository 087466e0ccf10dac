site_name: freshbeam
strict: true
theme: {name: readthedocs, highlightjs: false}  # which a reader would fetch from a third party
extra_css: [style.css]
hooks: [docs/hooks.py]
exclude_docs: "hooks.py\n__pycache__"
validation: {anchors: warn, omitted_files: warn, unrecognized_links: warn}
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            heading_level: 3
            show_source: false
            members_order: source
nav:
  - index.md
  - Tutorials:
      - For researchers: tutorial-researcher.md
      - For testbed engineers: tutorial-engineer.md
  - data.md
  - The paper: [method.md, results.md]
  - The default model: [anytime.md, closed-loop.md, tracker.md]
  - Research: [studies.md, python.md, own-model.md, own-loop.md]
  - In service: [deployment.md, learning.md]
  - Reference: [commands.md, reference.md, speed.md, glossary.md]
