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
  - Guide:
      - docs/writing.md
      - docs/reading.md
      - docs/schemas.md
      - docs/images.md
      - docs/data-loading.md
      - docs/pytorch.md
      - docs/tfds.md
      - docs/preprocessing.md
      - docs/spark.md
      - docs/command-line.md
      - docs/converting.md
      - docs/damage.md
      - docs/migrating.md
      - examples/README.md
  - Look up:
      - docs/reference.md
      - docs/format.md
      - docs/performance.md
      - docs/platforms.md
  - Contribute:
      - docs/architecture.md
      - docs/development.md
      - docs/benchmarks.md
