from django.test import TestCase
from sessions_tests import tests as djangos

from sojourn_django import SessionStore


class EngineTests(djangos.SessionTestsMixin, TestCase):
    backend = SessionStore
