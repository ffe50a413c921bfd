site_name: rftheory
site_description: With a fixed parameter budget, is one wide model better than K narrow ones?

# The site mirrors the repository, so a relative link works in both. Paths start at the root.
nav:
  - Home: README.md
  - Start:
      - docs/tutorial.md
      - Notebook: examples/tour.ipynb
      - docs/theory.md
  - Derive:
      - docs/symbolic.md
      - docs/limits.md
  - Compute and map:
      - docs/api.md
      - docs/cli.md
      - docs/explore.md
      - docs/combinations.md
      - docs/gallery.md
  - Beyond the paper's model:
      - docs/depth.md
      - docs/designs.md
      - docs/shift.md
      - docs/training.md
      - docs/classifiers.md
      - docs/models.md
  - Your own data:
      - docs/prediction.md
      - docs/data.md
  - Validate:
      - docs/simulation.md
      - docs/studies.md
      - docs/cluster.md
  - Trained networks:
      - docs/pools.md
      - docs/deep.md
      - docs/abc.md
      - docs/networks.md
  - Evidence:
      - docs/results.md
      - docs/performance.md
  - Look up:
      - docs/reference.md
      - docs/parameters.md
      - Examples: examples
      - CHANGELOG.md
  - Develop:
      - CONTRIBUTING.md
      - docs/architecture.md

extra:
  # Everything that a page may link to.
  mirrored:
    - "*.md"
    - CITATION.cff
    - docs/*.*
    - docs/gallery/*.png
    - examples
    - examples/*.*
    - examples/gallery
    - examples/gallery/*.py
    - validation/references/published.py
    - validation/results
    - validation/results/*.*

hooks:
  - docs/hooks/mirror.py
  - docs/hooks/notebook.py
  - docs/hooks/reference.py
  - docs/hooks/mathematics.py

strict: true
use_directory_urls: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: |
  /CITATION.cff
  /examples/*
  /validation/*
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, examples]

theme:
  name: material
  font: false # The theme would fetch its fonts from another site.
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra_css: [docs/site.css]

plugins:
  - search:
      # So that `optimal_ridge` finds `rf.optimal_ridge(…)`.
      separator: '[\s\-,:=\[\]()"/]+|\.(?!\d)'

markdown_extensions:
  - attr_list
  - tables
  - pymdownx.highlight
  - pymdownx.arithmatex: { generic: true, inline_syntax: [dollar], block_syntax: [dollar] }
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format
            kwds: { which: generic }
  - toc:
      permalink: true
      toc_depth: 3
      # Headings get the anchors that GitHub gives them.
      slugify: !!python/object/apply:pymdownx.slugs.slugify
        kwds: { case: lower }
