"""The part of the Python adapters that speaks to Sojourn. It knows no web framework.

Each adapter has a symbolic link named `client` to this package, so each wheel holds its own copy and installs alone.
Imports within this package must therefore be relative.
"""
