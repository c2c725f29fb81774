"""A MkDocs hook that lays the site out as the repository is, so that a link works in both."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

PUBLISHED = ["README.md", "CHANGELOG.md", "docs/*.*", "examples/*.*", "benchmarks/*.json"]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.config_file_path).parent
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted(path.relative_to(root) for pattern in PUBLISHED for path in root.glob(pattern))
    manual = [File(str(path), str(root), config.site_dir, False) for path in paths]
    return Files(theme + manual)
