import ctplan

project = "ctplan"
copyright = "2027, the ctplan developers"
release = ctplan.__version__

extensions = [
    "matplotlib.sphinxext.plot_directive",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx_gallery.gen_gallery",
]
sphinx_gallery_conf = {
    "examples_dirs": "../examples/gallery",
    "gallery_dirs": "gallery",
    "download_all_examples": False,
    "write_computation_times": False,
}
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
html_theme = "pydata_sphinx_theme"
html_title = project
html_theme_options = {"header_links_before_dropdown": 8}
# These pages have no subpages to list.
html_sidebars = {
    page: [] for page in ("tutorial", "benchmarks", "architecture", "changelog")
}

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,TransformerMixin,tuple",
}
numpydoc_show_class_members = False
plot_formats = [("png", 110)]
plot_html_show_formats = False
plot_html_show_source_link = False
plot_include_source = True


def skip_routing(app, what, name, member, skip, options):
    """Leave out scikit-learn's generated methods, which link to its own manual."""
    generated = name.endswith("_request") or name in (
        "get_metadata_routing",
        "set_output",
    )
    return True if generated else None


def setup(app):
    app.connect("autodoc-skip-member", skip_routing)
