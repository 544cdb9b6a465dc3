"""The part that speaks to Sojourn. It knows no web framework, and imports nothing from the package around it."""
