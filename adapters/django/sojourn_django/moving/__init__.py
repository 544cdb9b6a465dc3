"""Moving over from one of Django's own engines, which SOJOURN["MOVE_FROM"] names. See docs/moving-django.md."""
