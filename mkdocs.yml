site_name: tfrio
site_dir: build/site
use_directory_urls: false
theme: readthedocs
hooks: [docs/tools/site_files.py]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - README.md
  - Guides:
      - docs/migrating.md
      - docs/writing.md
      - docs/preprocessing.md
      - docs/converting.md
      - docs/reading.md
      - docs/data-loading.md
      - docs/pytorch.md
      - docs/recipes.md
      - docs/language-models.md
      - docs/schemas.md
      - docs/images.md
      - docs/tfds.md
      - docs/arrow.md
      - docs/spark.md
      - examples/README.md
  - Reference:
      - docs/reference.md
      - docs/command-line.md
      - docs/damage.md
      - docs/format.md
      - docs/performance.md
      - docs/platforms.md
      - CHANGELOG.md
  - Development:
      - docs/architecture.md
      - docs/development.md
      - docs/benchmarks.md
