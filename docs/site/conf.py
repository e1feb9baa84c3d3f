"""Sphinx's settings. Its source folder is the repository's root, so a page's links work there and on the site alike."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))

project = "glinfer"
release = metadata.version(project)

extensions = ["breathe", "myst_parser", "sphinx.ext.autodoc", "navigation", "python_reference"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md", "docs/site/*.rst"]
# Sphinx would still search the other folders, and follow Wine's link in `build` through the whole disk.
exclude_patterns = [path.name for path in Path(__file__).parents[2].iterdir() if path.is_dir() and path.name != "docs"]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
highlight_language = "text"

# Docstrings mark code as Markdown does.
default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
python_maximum_signature_line_length = c_maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

breathe_default_project = project
breathe_domain_by_extension = {"h": "c", "c": "c"}
breathe_implementation_filename_extensions = []  # the delegate's two functions have no header

html_theme = "furo"
html_title = f"{project} {release}"
html_show_copyright = html_copy_source = False
